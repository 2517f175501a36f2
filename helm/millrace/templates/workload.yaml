{{- if include "millrace.hasPods" . -}}
{{- $isService := include "millrace.isService" . -}}
apiVersion: apps/v1
kind: {{ include "millrace.workloadKind" . }}
metadata:
  name: {{ include "millrace.fullname" . }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
spec:
  {{- if and $isService (not .Values.autoscaling.enabled) }}
  replicas: {{ include "millrace.replicas" . }}
  {{- end }}
  # Lets a new pod's address reach every node before the next pod stops.
  minReadySeconds: 2
  selector:
    matchLabels:
      {{- include "millrace.selectorLabels" . | nindent 6 }}
  {{- if include "millrace.isStatefulSet" . }}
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
  {{- else if $isService }}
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
      {{- if include "millrace.isDrainedOnRemoval" . }}
      # Only a pod that is removed with a backlog takes this long.
      terminationGracePeriodSeconds: {{ add (include "millrace.stopSeconds" .) .Values.shutdown.removalSeconds }}
      # As process 1, millrace would miss a SIGTERM that came in its first moments, and run for all that time.
      shareProcessNamespace: true
      {{- else }}
      terminationGracePeriodSeconds: {{ include "millrace.stopSeconds" . }}
      {{- end }}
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
