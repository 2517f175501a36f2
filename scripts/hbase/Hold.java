import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * With the coprocessor Stall, makes a region stick for as long as a file exists in $HBASE_STATE/stall.
 * "before,TABLE,START_KEY" holds its writes before they are applied, and "after,TABLE,START_KEY" applies them and holds
 * the answer.
 */
final class Hold {
  static void whileAsked(Configuration settings, String moment, TableName table, byte[] startKey) throws IOException {
    Path file = Paths.get(settings.get("stall.directory"), moment + "," + table + "," + Bytes.toStringBinary(startKey));
    try {
      while (Files.exists(file)) {
        Thread.sleep(20);
      }
    } catch (InterruptedException interrupted) {
      throw new InterruptedIOException();
    }
  }
}
