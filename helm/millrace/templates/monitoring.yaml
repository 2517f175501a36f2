{{- with .Values.monitoring.serviceMonitor }}
{{- if and .enabled (include "millrace.hasConfig" $) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "millrace.fullname" $ }}
  labels:
    {{- merge (include "millrace.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/instance
  selector:
    matchLabels:
      {{- include "millrace.releaseLabels" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      interval: {{ .interval }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.podMonitor }}
{{- if and .enabled (include "millrace.hasConfig" $) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "millrace.fullname" $ }}
  labels:
    {{- merge (include "millrace.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- .podLabels | default (dict "app.kubernetes.io/instance" $.Release.Name) | toYaml | nindent 6 }}
  podMetricsEndpoints:
    - port: millrace-stats
      interval: {{ .interval }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "millrace.fullname" $ }}
  labels:
    {{- merge (include "millrace.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "millrace.fullname" $ }}-dashboard
  labels:
    {{- merge (include "millrace.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
data:
  millrace.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
