import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.NamespaceExistException;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.quotas.QuotaSettingsFactory;
import org.apache.hadoop.hbase.quotas.ThrottleType;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.zookeeper.ZKConfig;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Id;

/**
 * Reads and administers tables through HBase's own client, as a witness that shares no code with millrace. It is Java 8,
 * for the older versions, and {@link Api} has what differs between them.
 */
public final class HBaseTool {
  private static final String USAGE = String.join("\n",
      "usage: hbase-tool create TABLE FAMILY[,FAMILY...] [SPLIT_KEY...]   keeps 100 versions, so duplicates show",
      "       hbase-tool scan TABLE          one JSON line per cell version; other bytes than printable ASCII as \\xNN",
      "       hbase-tool count TABLE         rows, then cell versions",
      "       hbase-tool counter TABLE ROW FAMILY QUALIFIER",
      "       hbase-tool typed TABLE ROW     each cell, read as the type that its qualifier names",
      "       hbase-tool move TABLE          every region to the next server",
      "       hbase-tool place TABLE KEY PORT   one region to the server on that port",
      "       hbase-tool split TABLE KEY",
      "       hbase-tool split-parent TABLE KEY   lists a region from KEY on in hbase:meta, as one that was split",
      "       hbase-tool add-family TABLE FAMILY",
      "       hbase-tool set TABLE ATTRIBUTE VALUE",
      "       hbase-tool quota TABLE BYTES   written in a second; 0 removes the quota",
      "       hbase-tool grant|revoke TABLE USER [FAMILY]   the right to write, and no other",
      "       hbase-tool grant-reading TABLE USER",
      "       hbase-tool private-znode NAME USER   copies the meta znode to /NAME, for that SASL user alone",
      "       hbase-tool regions|flush|disable|enable|truncate|drop TABLE",
      "       hbase-tool serve               a command per input line; each answer ends with \"ok\" or \"failed CAUSE\"");

  private final PrintStream out = new PrintStream(new BufferedOutputStream(System.out));
  private final Connection connection;
  private final Admin admin;
  private final Api api;

  private HBaseTool(Connection connection) throws Exception {
    this.connection = connection;
    this.admin = connection.getAdmin();
    this.api = new Api(admin);
  }

  public static void main(String[] args) throws Throwable {
    boolean serves = Arrays.equals(args, new String[] {"serve"});
    if (!serves && args.length < 2) {
      System.err.println(USAGE);
      System.exit(2);
    }
    try (Connection connection = Api.connect()) {
      HBaseTool tool = new HBaseTool(connection);
      if (serves) {
        tool.serve();
      } else {
        tool.run(args);
      }
      tool.out.flush();
    }
  }

  /** Spares a test the seconds that Java takes to start. */
  private void serve() throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      try {
        run(line.split(" "));
        out.println("ok");
      } catch (Throwable failure) {
        out.println("failed " + failure.toString().replace('\n', ' '));
      }
      out.flush();
    }
  }

  private void run(String[] args) throws Throwable {
    TableName table = TableName.valueOf(args[1]);
    byte[] key = args.length > 2 ? Bytes.toBytesBinary(args[2]) : null;
    byte[] family = args.length > 3 ? Bytes.toBytes(args[3]) : null;
    switch (args[0]) {
      case "create": create(table, args[2].split(","), Arrays.copyOfRange(args, 3, args.length)); break;
      case "scan": scan(table); break;
      case "count": count(table); break;
      case "counter": counter(table, key, family, Bytes.toBytesBinary(args[4])); break;
      case "typed": typed(table, key); break;
      case "regions": regions(table).forEach(out::println); break;
      case "move": moveEveryRegion(table); break;
      case "place": place(table, key, Integer.parseInt(args[3])); break;
      case "split": split(table, key); break;
      case "split-parent": connection.getTable(TableName.META_TABLE_NAME).put(Api.splitParent(table, key)); break;
      case "add-family": api.addFamily(table, args[2]); break;
      case "set": api.setAttribute(table, args[2], args[3]); break;
      case "quota": quota(table, Long.parseLong(args[2])); break;
      case "grant": AccessControlClient.grant(connection, table, args[2], family, null, Permission.Action.WRITE); break;
      case "revoke": AccessControlClient.revoke(connection, table, args[2], family, null, Permission.Action.WRITE); break;
      case "grant-reading":
        AccessControlClient.grant(connection, table, args[2], null, null, Permission.Action.READ, Permission.Action.WRITE);
        break;
      case "private-znode": copyMetaZnode("/" + args[1], args[2]); break;
      case "flush": admin.flush(table); break;
      case "disable": admin.disableTable(table); break;
      case "enable": admin.enableTable(table); break;
      case "truncate": admin.truncateTable(table, true); await(() -> admin.isTableAvailable(table)); break;
      case "drop": admin.disableTable(table); admin.deleteTable(table); break;
      default: throw new IllegalArgumentException(USAGE);
    }
  }

  /** In HBase 1, much is answered before it is done. */
  static void await(Callable<Boolean> isDone) throws Exception {
    for (int tries = 0; !isDone.call(); tries++) {
      if (tries == 600) {
        throw new IllegalStateException("HBase has not done it within a minute");
      }
      Thread.sleep(100);
    }
  }

  private void create(TableName table, String[] families, String[] splitKeys) throws Exception {
    String namespace = table.getNamespaceAsString();
    if (Arrays.stream(admin.listNamespaceDescriptors()).noneMatch(other -> other.getName().equals(namespace))) {
      try {
        admin.createNamespace(NamespaceDescriptor.create(namespace).build());
      } catch (NamespaceExistException madeMeanwhile) {
        // Tests run side by side.
      }
    }
    api.create(table, families, Bytes.toBinaryByteArrays(splitKeys));
  }

  private ResultScanner everyVersion(TableName table) throws Exception {
    return connection.getTable(table).getScanner(Api.everyVersion().setCacheBlocks(false));
  }

  private static String json(byte[] bytes) {
    return '"' + Bytes.toStringBinary(bytes).replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }

  private void scan(TableName table) throws Exception {
    for (Result row : everyVersion(table)) {
      for (Cell cell : row.rawCells()) {
        byte[] column = Bytes.add(CellUtil.cloneFamily(cell), new byte[] {':'}, CellUtil.cloneQualifier(cell));
        out.println("{\"row\":" + json(CellUtil.cloneRow(cell)) + ",\"column\":" + json(column) + ",\"timestamp\":"
            + cell.getTimestamp() + ",\"value\":" + json(CellUtil.cloneValue(cell)) + "}");
      }
    }
  }

  private void count(TableName table) throws Exception {
    long rows = 0;
    long versions = 0;
    for (Result row : everyVersion(table)) {
      rows++;
      versions += row.size();
    }
    out.println(rows + " " + versions);
  }

  /** As the shell's get_counter does. */
  private void counter(TableName table, byte[] row, byte[] family, byte[] qualifier) throws Exception {
    byte[] value = connection.getTable(table).get(new Get(row).addColumn(family, qualifier)).value();
    out.println(value == null ? 0 : Bytes.toLong(value));
  }

  private void typed(TableName table, byte[] row) throws Exception {
    for (Cell cell : connection.getTable(table).get(new Get(row)).rawCells()) {
      String type = Bytes.toString(CellUtil.cloneQualifier(cell));
      out.println(type + " " + Bytes.class.getMethod("to" + type, byte[].class).invoke(null, CellUtil.cloneValue(cell)));
    }
  }

  private void quota(TableName table, long bytes) throws Exception {
    admin.setQuota(bytes == 0
        ? QuotaSettingsFactory.unthrottleTable(table)
        : QuotaSettingsFactory.throttleTable(table, ThrottleType.WRITE_SIZE, bytes, TimeUnit.SECONDS));
  }

  private void copyMetaZnode(String parent, String user) throws Exception {
    ZooKeeper keeper = new ZooKeeper(ZKConfig.getZKQuorumServersString(connection.getConfiguration()), 30000, event -> {});
    byte[] meta = keeper.getData("/hbase/meta-region-server", false, null);
    List<ACL> userAlone = new ArrayList<>(Collections.singleton(new ACL(ZooDefs.Perms.READ, new Id("sasl", user))));
    keeper.create(parent, new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
    keeper.create(parent + "/meta-region-server", meta, userAlone, CreateMode.PERSISTENT);
    keeper.close();
  }

  private List<HRegionLocation> regions(TableName table) throws Exception {
    return connection.getRegionLocator(table).getAllRegionLocations();
  }

  private HRegionLocation locate(TableName table, byte[] key) throws Exception {
    return connection.getRegionLocator(table).getRegionLocation(key, true);
  }

  private void moveEveryRegion(TableName table) throws Exception {
    List<ServerName> servers = new ArrayList<>(api.servers());
    for (HRegionLocation location : regions(table)) {
      move(table, location, servers.get((servers.indexOf(location.getServerName()) + 1) % servers.size()));
    }
  }

  private void place(TableName table, byte[] key, int port) throws Exception {
    ServerName server = api.servers().stream().filter(name -> name.getPort() == port).findAny().get();
    move(table, locate(table, key), server);
  }

  /** It asks again, because the master chooses another server while that one is not ready. */
  private void move(TableName table, HRegionLocation region, ServerName server) throws Exception {
    await(() -> {
      api.move(region, server);
      return locate(table, Api.startKey(region)).getServerName().equals(server);
    });
  }

  private void split(TableName table, byte[] key) throws Exception {
    await(() -> {
      HRegionLocation region = locate(table, key);
      boolean isSplit = Arrays.equals(Api.startKey(region), key);
      if (!isSplit) {
        api.split(region, key);
      }
      return isSplit;
    });
  }
}
