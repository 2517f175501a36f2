import java.io.IOException;
import java.util.Collection;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.security.UserProvider;
import org.apache.hadoop.hbase.util.Bytes;

/** The calls of HBase 1 that later versions spell otherwise. */
final class Api {
  private final Admin admin;

  Api(Admin admin) {
    this.admin = admin;
  }

  static Connection connect() throws IOException {
    Configuration settings = HBaseConfiguration.create();
    UserProvider.instantiate(settings).login("hbase.client.keytab.file", "hbase.client.keytab.principal", "localhost");
    return ConnectionFactory.createConnection(settings);
  }

  static Scan everyVersion() {
    return new Scan().setMaxVersions();
  }

  static byte[] startKey(HRegionLocation location) {
    return location.getRegionInfo().getStartKey();
  }

  static Put splitParent(TableName table, byte[] key) {
    HRegionInfo region = new HRegionInfo(table, key, HConstants.EMPTY_END_ROW, true);
    region.setOffline(true);
    return new Put(region.getRegionName())
        .addColumn(HConstants.CATALOG_FAMILY, HConstants.REGIONINFO_QUALIFIER, region.toByteArray());
  }

  private static HColumnDescriptor family(String name) {
    return new HColumnDescriptor(name).setMaxVersions(100);
  }

  void create(TableName table, String[] families, byte[][] splitKeys) throws IOException {
    HTableDescriptor descriptor = new HTableDescriptor(table);
    for (String name : families) {
      descriptor.addFamily(family(name));
    }
    admin.createTable(descriptor, splitKeys);
  }

  void addFamily(TableName table, String name) throws Exception {
    admin.addColumn(table, family(name));
    awaitReopening(table);
  }

  void setAttribute(TableName table, String name, String value) throws Exception {
    admin.modifyTable(table, new HTableDescriptor(admin.getTableDescriptor(table)).setValue(name, value));
    awaitReopening(table);
  }

  private void awaitReopening(TableName table) throws Exception {
    HBaseTool.await(() -> admin.getAlterStatus(table).getFirst() == 0);
  }

  Collection<ServerName> servers() throws IOException {
    return admin.getClusterStatus().getServers();
  }

  void move(HRegionLocation location, ServerName server) throws Exception {
    admin.move(location.getRegionInfo().getEncodedNameAsBytes(), Bytes.toBytes(server.getServerName()));
    Thread.sleep(500);
  }

  void split(HRegionLocation location, byte[] key) throws Exception {
    try {
      // A region cannot split until its parent's files are compacted away.
      admin.majorCompactRegion(location.getRegionInfo().getRegionName());
      admin.splitRegion(location.getRegionInfo().getRegionName(), key);
    } catch (NotServingRegionException | IllegalArgumentException alreadySplitting) {
      // The caller looks again.
    }
    Thread.sleep(500);
  }
}
