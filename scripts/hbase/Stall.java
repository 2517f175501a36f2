import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.coprocessor.*;
import org.apache.hadoop.hbase.regionserver.MiniBatchOperationInProgress;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Makes a region stick for as long as a file exists in $HBASE_STATE/stall. "before,TABLE,START_KEY" holds its writes
 * before they are applied, and "after,TABLE,START_KEY" applies them and holds the answer.
 */
public final class Stall implements RegionCoprocessor, RegionObserver {
  @Override
  public Optional<RegionObserver> getRegionObserver() {
    return Optional.of(this);
  }

  @Override
  public void preBatchMutate(ObserverContext<RegionCoprocessorEnvironment> context,
      MiniBatchOperationInProgress<Mutation> batch) throws IOException {
    hold("before", context.getEnvironment());
  }

  @Override
  public void postBatchMutateIndispensably(ObserverContext<RegionCoprocessorEnvironment> context,
      MiniBatchOperationInProgress<Mutation> batch, boolean success) throws IOException {
    hold("after", context.getEnvironment());
  }

  private static void hold(String moment, RegionCoprocessorEnvironment environment) throws IOException {
    RegionInfo region = environment.getRegionInfo();
    String name = moment + "," + region.getTable() + "," + Bytes.toStringBinary(region.getStartKey());
    Path file = Path.of(environment.getConfiguration().get("stall.directory"), name);
    try {
      while (Files.exists(file)) {
        Thread.sleep(20);
      }
    } catch (InterruptedException interrupted) {
      throw new InterruptedIOException();
    }
  }
}
