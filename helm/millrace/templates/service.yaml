{{- if include "millrace.hasPods" . -}}
{{- if include "millrace.ports" . | fromJsonArray -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "millrace.fullname" . }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if eq .Values.mode "daemonset" }}
  internalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "millrace.selectorLabels" . | nindent 4 }}
  ports:
    {{- range include "millrace.ports" . | fromJsonArray }}
    - name: {{ quote .name }}
      port: {{ int .port }}
      protocol: {{ .protocol }}
    {{- end }}
---
{{ end -}}
# Keeps the metrics off the Service above, which may be a load balancer.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "millrace.fullname" . }}-pods
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "millrace.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ int .Values.monitoring.port }}
{{- end }}
