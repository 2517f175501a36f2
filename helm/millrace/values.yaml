# service: pods of their own, behind a Service.
# sidecar: no pods. An application's chart depends on this one and includes "millrace.sidecar".
mode: service

# millrace's configuration. Without `sinks` the release is a trial, which keeps events in the pod.
# Changes take effect with no restart. Quote values that only look like numbers or booleans, such as "007" or "no".
config: {}
#  sources:
#    http:
#      interceptors:
#        - type: timestamp
#  sinks:
#    events:
#      hbase: {thrift: "hbase-thrift:9090"}
#      table: events
#      columnFamily: d

# More keys of the ConfigMap, as name: text. The configuration names them by relative path.
files: {}

# In place of `config`: one of `files` is the configuration, and the chart adds nothing to it.
configFile:
  name: ""
  # The agent, in a Flume properties file that has several.
  agent: ""
  # The port of each of its sources. Default: {http: 5140}.
  ports: {}

image:
  repository: millrace
  # Default: the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# Default: 2, or 1 in a trial.
replicaCount: null

persistence:
  # true: a StatefulSet with a volume per pod, and `ack: disk`. false: a Deployment, and `ack: hbase`.
  # Default: true, or false in a trial.
  enabled: null
  # Keep it above config.spool.maxBytes, which is 1GiB unless set.
  size: 2Gi
  # Default: the cluster's default class.
  storageClass: ""
  # After an upgrade, a Job delivers what is left on each volume that no pod uses any more.
  drainOrphans: true
  # The ordinals of such volumes, for tools that render the chart without asking the cluster.
  orphanOrdinals: []
  # Allows `ack: disk` on a temporary volume, where a deleted pod loses acknowledged events.
  acceptLoss: false

sidecar:
  # The name of a persistent volume in the application's pod. With one, the sidecar uses `ack: disk`.
  dataVolume: ""

# The grace period of a service's pods is the sum of these and 5 seconds.
shutdown:
  # How long a stopping pod still takes requests, while clients move away. A sidecar needs none.
  delaySeconds: 5
  # How long the spool may then drain.
  timeoutSeconds: 20

# Every source serves HTTPS with the tls.crt and tls.key of this Secret.
tls:
  secretName: ""
  # Clients must show a certificate from the Secret's ca.crt.
  verifyClients: false

# Every source asks for one of the bearer tokens in this Secret, which holds one a line.
auth:
  secretName: ""
  key: tokens

kerberos:
  # The keytab of every sink that has `hbase.kerberos`.
  secretName: ""
  key: keytab
  # The text of krb5.conf.
  krb5Conf: ""

validation:
  # When a pod checks the configuration, and fails the release if it is invalid. It runs before the release's own
  # resources exist, so leave out pre-install if the same release creates the Secrets.
  hooks: [pre-install, pre-upgrade]

serviceAccount:
  create: true
  # Default: the release's full name.
  name: ""
  annotations: {}

rbac:
  # Lets the pods watch their ConfigMap and record Events. Without it, changes wait for the kubelet: about a minute.
  create: true

service:
  type: ClusterIP
  annotations: {}

# The address of every port that other pods reach. Use "::" on an IPv6 cluster.
listenHost: 0.0.0.0

networkPolicy:
  enabled: true
  # Who may send events, as NetworkPolicy peers.
  ingestFrom:
    - podSelector: {}
  # Who may read the metrics, which hold no event contents. Empty is everybody.
  metricsFrom: []

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs persistence.enabled: false.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  # Of resources.requests.cpu.
  targetCPUUtilizationPercentage: 400

monitoring:
  # Serves /metrics, /healthz and /readyz.
  port: 5141
  # For the Prometheus Operator, in service mode.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  # The same in sidecar mode.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
    # The labels of the application's pods. Default: app.kubernetes.io/instance is the release's name.
    podLabels: {}
  # The alerts and the dashboard cover every instance, so enable them in one release only.
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard loader.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# For about 20,000 events a second, sent 100 at a time. docs/reference/performance.md has the sizing.
resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    memory: 256Mi

# Each is merged into the probe of that name.
probes:
  startup:
    periodSeconds: 1
    timeoutSeconds: 5
    failureThreshold: 300
  readiness:
    periodSeconds: 5
    timeoutSeconds: 5
  liveness:
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 6

podSecurityContext:
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch

# The restricted Pod Security profile.
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault

# json or text.
logFormat: json

# For ${env:NAME} in the configuration, and for OTEL_* and MILLRACE_LOG.
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Default: prefers a node with no other pod of this release.
affinity: {}
topologySpreadConstraints: []

# `helm test` needs a shell and wget, which millrace's image lacks.
tests:
  image: busybox:1.37
