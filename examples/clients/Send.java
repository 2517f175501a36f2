// Usage: java Send.java URL BODY...

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Arrays;
import java.util.UUID;
import java.util.stream.Collectors;

public class Send {
    private static final int ATTEMPTS = 8;
    private static final HttpClient CLIENT = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    /** Returns millrace's answer once it has taken the events. */
    static String send(URI url, String json) throws IOException, InterruptedException {
        HttpRequest request = HttpRequest.newBuilder(url)
                .timeout(Duration.ofSeconds(30))
                .header("Content-Type", "application/json")
                .header("Idempotency-Key", UUID.randomUUID().toString())
                .POST(HttpRequest.BodyPublishers.ofString(json))
                .build();
        String failure = "";
        for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
            long pauseMillis = 250L << attempt;
            try {
                HttpResponse<String> response = CLIENT.send(request, HttpResponse.BodyHandlers.ofString());
                int status = response.statusCode();
                if (status == 200) {
                    return response.body();
                }
                failure = status + ": " + response.body();
                if (status < 500 && status != 408 && status != 422 && status != 429) {
                    break;
                }
                String retryAfter = response.headers().firstValue("Retry-After").orElse("");
                if (retryAfter.matches("\\d{1,9}")) {
                    pauseMillis = 1000 * Long.parseLong(retryAfter);
                }
            } catch (IOException error) {
                failure = error.toString();
            }
            if (attempt < ATTEMPTS) {
                Thread.sleep(pauseMillis + (long) (250 * Math.random()));
            }
        }
        throw new IOException("millrace did not confirm the events: " + failure);
    }

    /** The JDK has no JSON writer; an application would use its own. */
    static String quote(String text) {
        return text.chars()
                .mapToObj(c -> c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", c) : "" + (char) c)
                .collect(Collectors.joining("", "\"", "\""));
    }

    public static void main(String[] arguments) throws Exception {
        String json = Arrays.stream(arguments, 1, arguments.length)
                .map(body -> "{\"headers\": {\"app\": \"demo\"}, \"body\": " + quote(body) + "}")
                .collect(Collectors.joining(",", "[", "]"));
        System.out.print(send(URI.create(arguments[0]), json));
    }
}
