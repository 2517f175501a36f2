import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.NamespaceExistException;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hbase.thirdparty.com.google.gson.Gson;
import org.apache.hbase.thirdparty.com.google.gson.GsonBuilder;

/** Reads and administers tables through HBase's own client, as a witness that shares no code with millrace. */
public final class HBaseTool {
  private static final String USAGE = """
      usage: hbase-tool create TABLE FAMILY[,FAMILY...] [SPLIT_KEY...]   keeps 100 versions, so duplicates show
             hbase-tool scan TABLE          one JSON line per cell version; other bytes than printable ASCII as \\xNN
             hbase-tool count TABLE         rows, then cell versions
             hbase-tool move TABLE          every region to the next server
             hbase-tool place TABLE KEY PORT   one region to the server on that port
             hbase-tool split TABLE KEY
             hbase-tool add-family TABLE FAMILY
             hbase-tool grant TABLE USER    the right to write, and no other
             hbase-tool regions|flush|disable|enable|drop TABLE
             hbase-tool serve               a command per input line; each answer ends with "ok" or "failed CAUSE"
      """;
  private static final Gson GSON = new GsonBuilder().disableHtmlEscaping().create();

  private final PrintStream out = new PrintStream(new BufferedOutputStream(System.out), false, StandardCharsets.UTF_8);
  private final Connection connection;
  private final Admin admin;

  private HBaseTool(Connection connection) throws Exception {
    this.connection = connection;
    this.admin = connection.getAdmin();
  }

  public static void main(String[] args) throws Exception {
    boolean serves = Arrays.equals(args, new String[] {"serve"});
    if (!serves && args.length < 2) {
      System.err.print(USAGE);
      System.exit(2);
    }
    try (Connection connection = ConnectionFactory.createConnection()) {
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
      } catch (Exception failure) {
        out.println("failed " + failure.toString().replace('\n', ' '));
      }
      out.flush();
    }
  }

  private void run(String[] args) throws Exception {
    TableName table = TableName.valueOf(args[1]);
    switch (args[0]) {
      case "create" -> create(table, args[2].split(","), Arrays.copyOfRange(args, 3, args.length));
      case "scan" -> scan(table);
      case "count" -> count(table);
      case "regions" -> regions(table).forEach(out::println);
      case "move" -> moveEveryRegion(table);
      case "place" -> place(table, Bytes.toBytesBinary(args[2]), Integer.parseInt(args[3]));
      case "split" -> split(table, Bytes.toBytesBinary(args[2]));
      case "add-family" -> admin.addColumnFamily(table, family(args[2]));
      case "grant" -> admin.grant(
          new UserPermission(args[2], Permission.newBuilder(table).withActions(Permission.Action.WRITE).build()), false);
      case "flush" -> admin.flush(table);
      case "disable" -> admin.disableTable(table);
      case "enable" -> admin.enableTable(table);
      case "drop" -> {
        admin.disableTable(table);
        admin.deleteTable(table);
      }
      default -> throw new IllegalArgumentException(USAGE);
    }
  }

  private static ColumnFamilyDescriptor family(String name) {
    return ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(name)).setMaxVersions(100).build();
  }

  private void create(TableName table, String[] families, String[] splitKeys) throws Exception {
    if (!Arrays.asList(admin.listNamespaces()).contains(table.getNamespaceAsString())) {
      try {
        admin.createNamespace(NamespaceDescriptor.create(table.getNamespaceAsString()).build());
      } catch (NamespaceExistException madeMeanwhile) {
        // Tests run side by side.
      }
    }
    TableDescriptorBuilder descriptor = TableDescriptorBuilder.newBuilder(table);
    Arrays.stream(families).map(HBaseTool::family).forEach(descriptor::setColumnFamily);
    if (splitKeys.length == 0) {
      admin.createTable(descriptor.build());
    } else {
      admin.createTable(descriptor.build(), Bytes.toBinaryByteArrays(splitKeys));
    }
  }

  private ResultScanner everyVersion(TableName table) throws Exception {
    return connection.getTable(table).getScanner(new Scan().readAllVersions().setCacheBlocks(false));
  }

  private void scan(TableName table) throws Exception {
    for (Result row : everyVersion(table)) {
      for (Cell cell : row.rawCells()) {
        String family = Bytes.toStringBinary(CellUtil.cloneFamily(cell));
        out.println(GSON.toJson(Map.of(
            "row", Bytes.toStringBinary(CellUtil.cloneRow(cell)),
            "column", family + ":" + Bytes.toStringBinary(CellUtil.cloneQualifier(cell)),
            "timestamp", cell.getTimestamp(),
            "value", Bytes.toStringBinary(CellUtil.cloneValue(cell)))));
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

  private List<HRegionLocation> regions(TableName table) throws Exception {
    return connection.getRegionLocator(table).getAllRegionLocations();
  }

  private RegionInfo regionOf(TableName table, byte[] key) throws Exception {
    return connection.getRegionLocator(table).getRegionLocation(key, true).getRegion();
  }

  private void moveEveryRegion(TableName table) throws Exception {
    List<ServerName> servers = new ArrayList<>(admin.getRegionServers());
    for (HRegionLocation location : regions(table)) {
      ServerName next = servers.get((servers.indexOf(location.getServerName()) + 1) % servers.size());
      admin.move(location.getRegion().getEncodedNameAsBytes(), next);
    }
  }

  private void place(TableName table, byte[] key, int port) throws Exception {
    ServerName server = admin.getRegionServers().stream().filter(name -> name.getPort() == port).findAny().orElseThrow();
    admin.move(regionOf(table, key).getEncodedNameAsBytes(), server);
    if (!connection.getRegionLocator(table).getRegionLocation(key, true).getServerName().equals(server)) {
      throw new IllegalStateException("the server is not ready, and the master chose another");
    }
  }

  private void split(TableName table, byte[] key) throws Exception {
    admin.splitRegionAsync(regionOf(table, key).getRegionName(), key).get();
  }
}
