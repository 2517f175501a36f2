import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/**
 * Says what java.util.regex does, for tests/java_regex.
 *
 * <p>A line of input is a pattern, a replacement and texts: UTF-8 in hexadecimal, with tabs between them. A line of
 * output is "refused", or an answer for each text. Positions count UTF-16 units.
 */
public class RegexOracle {
  public static void main(String[] arguments) throws IOException {
    if (Runtime.version().feature() != 17) {
      throw new IllegalStateException("millrace follows JDK 17, and this is " + Runtime.version());
    }
    new BufferedReader(new InputStreamReader(System.in)).lines().map(RegexOracle::answer).forEach(System.out::println);
  }

  static String answer(String line) {
    String[] fields = Arrays.stream(line.split("\t", -1)).map(RegexOracle::decode).toArray(String[]::new);
    Pattern pattern;
    try {
      pattern = Pattern.compile(fields[0]);
    } catch (PatternSyntaxException refusal) {
      return "refused";
    }
    StringJoiner answers = new StringJoiner("\t");
    for (int index = 2; index < fields.length; index++) {
      try {
        answers.add(describe(pattern, fields[1], fields[index]));
      } catch (RuntimeException | StackOverflowError failure) {
        answers.add("unknown");
      }
    }
    return answers.toString();
  }

  static String describe(Pattern pattern, String replacement, String plain) {
    CharSequence text = new Metered(plain);
    StringBuilder answer = new StringBuilder("find");
    Matcher matcher = pattern.matcher(text);
    while (matcher.find()) {
      appendGroups(answer, matcher, plain);
    }
    answer.append(" whole");
    if (matcher.reset().matches()) {
      appendGroups(answer, matcher, plain);
    }
    for (int limit : new int[] {-1, 0, 2}) {
      answer.append(" split");
      for (String piece : pattern.split(text, limit)) {
        answer.append(' ').append(piece.length());
      }
    }
    byte[] replaced = matcher.replaceAll(replacement).getBytes(StandardCharsets.UTF_8);
    return answer.append(" replace ").append(HexFormat.of().formatHex(replaced)).toString();
  }

  static void appendGroups(StringBuilder answer, Matcher matcher, String text) {
    answer.append(" @").append(matcher.start());
    for (int group = 0; group <= matcher.groupCount(); group++) {
      int start = matcher.start(group);
      int end = matcher.end(group);
      if (splitsPair(text, start) || splitsPair(text, end)) {
        throw new IllegalStateException("millrace never splits a character");
      }
      answer.append(start < 0 ? ",-" : "," + start + ":" + end);
    }
  }

  static boolean splitsPair(String text, int at) {
    return at > 0 && at < text.length() && Character.isLowSurrogate(text.charAt(at));
  }

  static String decode(String hex) {
    return new String(HexFormat.of().parseHex(hex), StandardCharsets.UTF_8);
  }

  /** A text that stops a match which backtracks without end. */
  static final class Metered implements CharSequence {
    private final String text;
    private long reads;

    Metered(String text) {
      this.text = text;
      this.reads = 200_000 + 100L * text.length();
    }

    @Override
    public char charAt(int index) {
      if (--reads < 0) {
        throw new IllegalStateException("too much backtracking");
      }
      return text.charAt(index);
    }

    @Override
    public int length() {
      return text.length();
    }

    @Override
    public CharSequence subSequence(int start, int end) {
      return text.subSequence(start, end);
    }

    @Override
    public String toString() {
      return text;
    }
  }
}
