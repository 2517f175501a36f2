{{- if include "millrace.hasConfig" . }}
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
{{- end }}
{{- if and (include "millrace.isService" .) .Values.rbac.create }}
---
# The pods note here what they leave on their volumes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "millrace.fullname" . }}-volumes
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  annotations:
    {{- include "millrace.keptForDraining" . | nindent 4 }}
{{- end }}
