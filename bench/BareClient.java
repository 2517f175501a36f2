import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.hbase.thrift.generated.BatchMutation;
import org.apache.hadoop.hbase.thrift.generated.Hbase;
import org.apache.hadoop.hbase.thrift.generated.Mutation;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.TSocket;

/**
 * The gateway's own limit: sends ready-made rows shaped like the reference workload's, and prints the rows a second.
 * Arguments: HOST:PORT TABLE ROWS.
 */
public final class BareClient {
  private static final int CONNECTIONS = 4;
  private static final int ROWS_PER_CALL = 1000;
  /** Each column, and the size of its value. */
  private static final Map<String, Integer> CELLS = Map.ofEntries(
      Map.entry("payload", 185), Map.entry("app", 8), Map.entry("pod", 14), Map.entry("ip", 13), Map.entry("time", 13),
      Map.entry("method", 3), Map.entry("status", 3), Map.entry("timestamp", 13), Map.entry("host", 9),
      Map.entry("env", 10), Map.entry("id", 36));
  private static final AtomicLong NEXT_ROW = new AtomicLong();

  public static void main(String[] args) throws Exception {
    int rows = Integer.parseInt(args[2]);
    write(args[0].split(":"), args[1], rows / 2);
    long began = System.nanoTime();
    write(args[0].split(":"), args[1], rows);
    System.out.println(rows * 1e9 / (System.nanoTime() - began));
  }

  private static void write(String[] address, String table, int rows) throws Exception {
    List<Mutation> cells = new ArrayList<>();
    CELLS.forEach((name, size) -> cells.add(new Mutation(false, bytes("e:" + name), bytes("v".repeat(size)), true)));
    Callable<Void> connection = () -> {
      try (TSocket socket = new TSocket(address[0], Integer.parseInt(address[1]))) {
        socket.open();
        Hbase.Client client = new Hbase.Client(new TBinaryProtocol(socket));
        for (int call = 0; call < rows / ROWS_PER_CALL / CONNECTIONS; call++) {
          long now = System.currentTimeMillis();
          List<BatchMutation> batch = new ArrayList<>();
          while (batch.size() < ROWS_PER_CALL) {
            batch.add(new BatchMutation(bytes(now + "-0123456789-" + NEXT_ROW.getAndIncrement()), cells));
          }
          client.mutateRowsTs(bytes(table), batch, now, Map.of());
        }
      }
      return null;
    };
    ExecutorService threads = Executors.newFixedThreadPool(CONNECTIONS);
    try {
      for (Future<Void> result : threads.invokeAll(java.util.Collections.nCopies(CONNECTIONS, connection))) {
        result.get();
      }
    } finally {
      threads.shutdown();
    }
  }

  private static ByteBuffer bytes(String text) {
    return ByteBuffer.wrap(text.getBytes());
  }
}
