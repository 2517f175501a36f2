{{- if include "millrace.isService" . -}}
{{- if include "millrace.ports" . | fromJson -}}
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
  selector:
    {{- include "millrace.selectorLabels" . | nindent 4 }}
  ports:
    {{- range $source, $port := include "millrace.ports" . | fromJson }}
    - name: {{ regexReplaceAll "[^a-z0-9]+" (lower $source) "-" | trunc 63 | trimAll "-" | quote }}
      port: {{ int $port }}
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
