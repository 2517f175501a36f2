import java.io.IOException;
import java.util.Optional;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.coprocessor.*;
import org.apache.hadoop.hbase.regionserver.MiniBatchOperationInProgress;

/** {@link Hold}, for HBase 2 and 3. */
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
    Hold.whileAsked(environment.getConfiguration(), moment, region.getTable(), region.getStartKey());
  }
}
