{{- include "millrace.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "millrace.fullname" . }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  {{- if include "millrace.isTrial" . }}
  annotations:
    millrace/trial: "true"
  {{- end }}
data:
  {{- include "millrace.configData" . | nindent 2 }}
