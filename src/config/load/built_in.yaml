# What millrace runs when it is given no configuration: it keeps everything, in the embedded store.
sources:
  http:
    listen: 127.0.0.1:5140
sinks:
  events:
    hbase: {embedded: true}
    table: events
    serializer:
      type: template
      rowKey: "%{timestamp}-%{id()}"
      columns:
        "event:body": "%{body}"
      headersFamily: headers
