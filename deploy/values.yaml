# The values from which scripts/render-manifests makes deploy/service and deploy/sidecar.
config:
  sources:
    http:
      interceptors:
        - type: timestamp
  sinks:
    events:
      hbase:
        thrift: hbase-thrift:9090
      table: events
      serializer:
        type: template
        rowKey: "%{salt(16)}-%{timestamp}-%{id()}"
        columns:
          "event:body": "%{body}"
        headersFamily: headers
