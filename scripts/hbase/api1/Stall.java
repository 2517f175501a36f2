import java.io.IOException;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.HRegionInfo;
import org.apache.hadoop.hbase.coprocessor.*;
import org.apache.hadoop.hbase.regionserver.MiniBatchOperationInProgress;

/** {@link Hold}, for HBase 1. */
public final class Stall extends BaseRegionObserver {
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
    HRegionInfo region = environment.getRegionInfo();
    Hold.whileAsked(environment.getConfiguration(), moment, region.getTable(), region.getStartKey());
  }
}
