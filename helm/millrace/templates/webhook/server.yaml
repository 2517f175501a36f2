{{- if eq .Values.mode "webhook" }}
{{- $name := include "millrace.fullname" . }}
{{- $sidecar := include "millrace.webhook.sidecar" . }}
{{- $host := include "millrace.listenHost" . }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-sidecar
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
data:
  sidecar.json: |
    {{- $sidecar | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "millrace.webhook.selectorLabels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
spec:
  replicas: {{ kindIs "invalid" .Values.replicaCount | ternary 2 .Values.replicaCount | int }}
  selector:
    matchLabels:
      {{- include "millrace.webhook.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "millrace.webhook.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/sidecar" (sha256sum $sidecar)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "millrace.podBasics" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "millrace.webhook.selectorLabels" . | nindent 14 }}
      containers:
        - name: webhook
          # `envFrom` is for the sidecars, and names objects in their namespaces.
          {{- omit (include "millrace.containerBasics" . | fromYaml) "envFrom" | toYaml | nindent 10 }}
          args:
            - webhook
            - --log-format={{ .Values.logFormat }}
            - --listen={{ $host }}:8443
            - --sidecar=/etc/millrace/sidecar.json
            - --cert-file=/var/run/secrets/millrace/tls.crt
            - --key-file=/var/run/secrets/millrace/tls.key
          ports:
            - {name: https, containerPort: 8443}
          {{- range list "startup" "readiness" "liveness" }}
          {{ . }}Probe:
            {{- $request := dict "httpGet" (dict "path" "/healthz" "port" "https" "scheme" "HTTPS") }}
            {{- merge (deepCopy (get $.Values.probes . | default dict)) $request | toYaml | nindent 12 }}
          {{- end }}
          {{- with int .Values.shutdown.delaySeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          volumeMounts:
            - {name: sidecar, mountPath: /etc/millrace, readOnly: true}
            - {name: tls, mountPath: /var/run/secrets/millrace, readOnly: true}
      volumes:
        - name: sidecar
          configMap:
            name: {{ $name }}-sidecar
        - name: tls
          secret:
            secretName: {{ include "millrace.webhook.secretName" . | quote }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "millrace.webhook.selectorLabels" . | nindent 6 }}
{{- end }}
{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  labels:
    {{- merge (include "millrace.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {millrace/injected: "true"}
  podMetricsEndpoints:
    - port: millrace-stats
      interval: {{ .interval }}
{{- end }}
{{- end }}
{{- end }}
