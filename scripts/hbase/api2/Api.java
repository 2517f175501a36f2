import java.io.IOException;
import java.util.Collection;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/** The calls of HBase 2 and 3 that HBase 1 spells otherwise. */
final class Api {
  private final Admin admin;

  Api(Admin admin) {
    this.admin = admin;
  }

  static Connection connect() throws IOException {
    return ConnectionFactory.createConnection();
  }

  static Scan everyVersion() {
    return new Scan().readAllVersions();
  }

  static byte[] startKey(HRegionLocation location) {
    return location.getRegion().getStartKey();
  }

  static Put splitParent(TableName table, byte[] key) {
    RegionInfo region = RegionInfoBuilder.newBuilder(table).setStartKey(key).setSplit(true).setOffline(true).build();
    return new Put(region.getRegionName())
        .addColumn(HConstants.CATALOG_FAMILY, HConstants.REGIONINFO_QUALIFIER, RegionInfo.toByteArray(region));
  }

  private static ColumnFamilyDescriptor family(String name) {
    return ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(name)).setMaxVersions(100).build();
  }

  void create(TableName table, String[] families, byte[][] splitKeys) throws IOException {
    TableDescriptorBuilder descriptor = TableDescriptorBuilder.newBuilder(table);
    for (String name : families) {
      descriptor.setColumnFamily(family(name));
    }
    if (splitKeys.length == 0) {
      admin.createTable(descriptor.build());
    } else {
      admin.createTable(descriptor.build(), splitKeys);
    }
  }

  void addFamily(TableName table, String name) throws IOException {
    admin.addColumnFamily(table, family(name));
  }

  void setAttribute(TableName table, String name, String value) throws IOException {
    admin.modifyTable(TableDescriptorBuilder.newBuilder(admin.getDescriptor(table)).setValue(name, value).build());
  }

  Collection<ServerName> servers() throws IOException {
    return admin.getRegionServers();
  }

  void move(HRegionLocation location, ServerName server) throws IOException {
    admin.move(location.getRegion().getEncodedNameAsBytes(), server);
  }

  void split(HRegionLocation location, byte[] key) throws Exception {
    admin.splitRegionAsync(location.getRegion().getRegionName(), key).get();
  }
}
