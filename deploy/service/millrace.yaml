# Generated from helm/millrace by scripts/render-manifests.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: millrace
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: "millrace"
      app.kubernetes.io/instance: "millrace"
      app.kubernetes.io/component: server
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 5140
          protocol: TCP
      # The last peer is `helm test`. It also keeps the list from being empty, which would admit everybody.
      from:
        - podSelector: {}
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: "millrace"
              app.kubernetes.io/instance: "millrace"
              app.kubernetes.io/component: test
    - ports:
        - port: 5141
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: millrace
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "millrace"
      app.kubernetes.io/instance: "millrace"
      app.kubernetes.io/component: server
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: millrace
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm.sh/resource-policy: keep
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: millrace
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
data:
  millrace.yaml: |
    shutdown:
      delay: 5s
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
        ack: disk
        interceptors:
        - type: timestamp
---
# The pods note here what they leave on their volumes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: millrace-volumes
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm.sh/resource-policy: keep
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: millrace
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm.sh/resource-policy: keep
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [millrace]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [millrace]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [millrace-volumes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: millrace
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm.sh/resource-policy: keep
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: millrace
subjects:
  - kind: ServiceAccount
    name: millrace
---
apiVersion: v1
kind: Service
metadata:
  name: millrace
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/component: server
  ports:
    - name: "http"
      port: 5140
      protocol: TCP
---
# Keeps the metrics off the Service above, which may be a load balancer.
apiVersion: v1
kind: Service
metadata:
  name: millrace-pods
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/component: server
  ports:
    - name: metrics
      port: 5141
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: millrace
  labels:
    app.kubernetes.io/name: "millrace"
    app.kubernetes.io/instance: "millrace"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  # Lets a new pod's address reach every node before the next pod stops.
  minReadySeconds: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "millrace"
      app.kubernetes.io/instance: "millrace"
      app.kubernetes.io/component: server
  serviceName: millrace-pods
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  volumeClaimTemplates:
    - metadata:
        name: millrace-data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 2Gi
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: millrace
        app.kubernetes.io/name: millrace
    spec:
      serviceAccountName: millrace
      # Only a pod that is removed with a backlog takes this long.
      terminationGracePeriodSeconds: 86430
      # As process 1, millrace would miss a SIGTERM that came in its first moments, and run for all that time.
      shareProcessNamespace: true
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: "millrace"
                    app.kubernetes.io/instance: "millrace"
                    app.kubernetes.io/component: server
      containers:
        - name: millrace
          image: millrace:0.1.0
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - name: MILLRACE_LISTEN
              value: "0.0.0.0"
            - name: MILLRACE_METRICS_LISTEN
              value: "0.0.0.0:5141"
            - name: MILLRACE_LOG_FORMAT
              value: json
            - name: MILLRACE_CONFIG_MAP
              value: "millrace"
            - name: MILLRACE_STATEFUL_SET
              value: "millrace"
            - name: MILLRACE_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: MILLRACE_POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: MILLRACE_POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
            - name: MILLRACE_CONFIG
              value: /etc/millrace/millrace.yaml
            - name: MILLRACE_VOLUME_SIZE
              value: "2147483648"
          ports:
            - containerPort: 5140
              protocol: TCP
            - name: millrace-stats
              containerPort: 5141
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: 5141
            periodSeconds: 10
            terminationGracePeriodSeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: 5141
            periodSeconds: 5
            timeoutSeconds: 5
          startupProbe:
            failureThreshold: 300
            httpGet:
              path: /readyz
              port: 5141
            periodSeconds: 1
            terminationGracePeriodSeconds: 30
            timeoutSeconds: 5
          volumeMounts:
            - name: millrace-config
              mountPath: /etc/millrace
              readOnly: true
            - name: millrace-data
              mountPath: /var/lib/millrace
            - name: millrace-api
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
      volumes:
        - name: millrace-config
          configMap:
            name: millrace
            optional: false
        - name: millrace-api
          projected:
            sources:
              - serviceAccountToken:
                  path: token
                  # The kubelet renews it daily, and not at all once the pod is stopping.
                  expirationSeconds: 172830
              - configMap:
                  name: kube-root-ca.crt
              - downwardAPI:
                  items:
                    - path: namespace
                      fieldRef:
                        fieldPath: metadata.namespace
