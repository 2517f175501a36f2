# Takes JSON objects over HTTP, and makes a row of each, with a column for each field.
sources:
  http:
    handler: records
    interceptors: [parse_json]
    ack: hbase # answer once the row is written
sinks:
  logs:
    hbase: {embedded: true} # or {zookeeper: "zk1,zk2"}, or {thrift: "gateway:9090"}
    table: logs
    serializer: {type: template, rowKey: "%{id()}", headersFamily: d}
