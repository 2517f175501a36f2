# service: pods of their own, behind a Service.
# sidecar: no pods. An application's chart depends on this one and includes "millrace.sidecar".
# daemonset: a pod on each node, which tails the containers' logs there unless `config` has sources. It runs as root.
# webhook: adds the sidecar to pods that ask for it.
mode: service

# millrace's configuration. Without `sinks` the release is a trial, which keeps events in the pod.
# Changes take effect with no restart. Quote values that only look like numbers or booleans, such as "007" or "no".
# The sources' ports and directories get their Service and volumes. A path /var/run/secrets/millrace/SECRET/KEY mounts
# that Secret, and a source's directory in /mnt/claims/CLAIM that claim.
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
  # The ports of sources that the chart cannot read from the file, such as {web: 5140, syslog: 514/udp}.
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
  # true: a StatefulSet with a volume per pod, and `ack: disk`; for a DaemonSet, a directory on the node.
  # false: a Deployment or a temporary volume, with `ack: hbase` and dead letters in HBase.
  # Default: true, or false in a trial.
  enabled: null
  # config.spool.maxBytes may not be more, and is three quarters of it unless set.
  size: 2Gi
  # Default: the cluster's default class.
  storageClass: ""
  # After an upgrade, a Job delivers what is left on each volume whose removed pod did not get to.
  drainOrphans: true
  # The ordinals of such volumes, for tools that render the chart without asking the cluster.
  orphanOrdinals: []
  # Allows `ack: disk` on a temporary volume, where a deleted pod loses acknowledged events.
  acceptLoss: false

sidecar:
  # The name of a persistent volume in the application's pod. With one, the sidecar uses `ack: disk`.
  dataVolume: ""
  # Its size, which then does what persistence.size does for the spool.
  dataVolumeSize: ""

daemonSet:
  # The data directory on each node is NAMESPACE/FULLNAME in here.
  dataRoot: /var/lib/millrace

# For `mode: webhook`. `image`, `resources`, `env` and the like also apply to the sidecars that it adds.
webhook:
  # The namespaces that it serves, as a label selector. Default: all.
  namespaceSelector: {}
  # A Secret with tls.crt and tls.key for FULLNAME.NAMESPACE.svc, and their ca.crt.
  # Default: the chart makes one, anew for each `helm template`.
  secretName: ""
  # For the two webhook configurations, such as cert-manager.io/inject-ca-from.
  annotations: {}

# The grace period of the release's pods follows from these.
shutdown:
  # How long a stopping pod still takes requests, while clients move away. A sidecar needs none.
  delaySeconds: 5
  # How long the spool may then drain.
  timeoutSeconds: 20
  # How much longer, if the pod has a volume and no other will take its place: after scaling down, or an uninstall.
  removalSeconds: 86400

# Every source serves TLS with the tls.crt and tls.key of this Secret.
tls:
  secretName: ""
  # Clients must show a certificate from the Secret's ca.crt.
  verifyClients: false

# Every http source asks for one of the bearer tokens in this Secret, which holds one a line.
auth:
  secretName: ""
  key: tokens

kerberos:
  # The keytab of every sink that has `hbase.kerberos`. Kafka's JAAS text names it /var/run/secrets/millrace/kerberos/KEY.
  secretName: ""
  key: keytab
  # The text of krb5.conf.
  krb5Conf: ""

validation:
  # When a pod checks the configuration, and fails the release if it is invalid or has no sink for a running pod's
  # backlog. It runs before the release's own resources exist, so leave out pre-install if they include the Secrets.
  hooks: [pre-install, pre-upgrade]

serviceAccount:
  create: true
  # Default: the release's full name.
  name: ""
  annotations: {}

rbac:
  # Lets the pods watch their ConfigMap and record Events, and see their workload and its claims. Without it, changes
  # wait for the kubelet, about a minute, and a removed pod neither delivers its backlog nor reports it.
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
  # For the Prometheus Operator, in service and daemonset mode.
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

# Leaves the pods' user and group to OpenShift. Default: whether the cluster is one, which `helm template` cannot tell.
openShift: null

# Except on OpenShift, fsGroup is 65532 unless set.
podSecurityContext:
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
