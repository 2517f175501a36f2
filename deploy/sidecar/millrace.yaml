# Generated from helm/millrace by scripts/render-manifests.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: millrace-sidecar
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: millrace-sidecar
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
data:
  millrace.yaml: |
    shutdown:
      delay: 0s
      timeout: 20s
    sinks:
      events:
        hbase:
          thrift: hbase-thrift:9090
        serializer:
          columns:
            event:body: '%{body}'
          headersFamily: headers
          rowKey: '%{salt(16)}-%{timestamp}-%{id()}'
          type: template
        table: events
    sources:
      http:
        ack: hbase
        interceptors:
        - type: timestamp
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: millrace-sidecar
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    {}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [millrace-sidecar]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: millrace-sidecar
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    {}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: millrace-sidecar
subjects:
  - kind: ServiceAccount
    name: millrace-sidecar
