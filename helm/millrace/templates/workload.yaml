{{- if include "millrace.isService" . -}}
{{- $isPersistent := include "millrace.isPersistent" . -}}
apiVersion: apps/v1
kind: {{ if $isPersistent }}StatefulSet{{ else }}Deployment{{ end }}
metadata:
  name: {{ include "millrace.fullname" . }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ include "millrace.replicas" . }}
  {{- end }}
  # Lets a new pod's address reach every node before the next pod stops.
  minReadySeconds: 2
  selector:
    matchLabels:
      {{- include "millrace.selectorLabels" . | nindent 6 }}
  {{- if $isPersistent }}
  serviceName: {{ include "millrace.fullname" . }}-pods
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  volumeClaimTemplates:
    - metadata:
        name: millrace-data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- else }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  {{- end }}
  template:
    metadata:
      labels:
        {{- merge (include "millrace.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "millrace.serviceAccountName" . }}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 5 }}
      {{- include "millrace.podBasics" . | nindent 6 }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "millrace.selectorLabels" . | nindent 20 }}
        {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: millrace
          {{- include "millrace.server" . | nindent 10 }}
      volumes:
        {{- include "millrace.volumes" . | nindent 8 }}
{{- end }}
