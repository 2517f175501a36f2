{{- if and .Values.validation.hooks (or .Values.config .Values.configFile.name) -}}
{{- $name := printf "%s-validate" (include "millrace.fullname" .) -}}
# The pods watch the real ConfigMap, so the new configuration is tried in a copy.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: {{ join "," .Values.validation.hooks }}
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  {{- include "millrace.configData" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: {{ join "," .Values.validation.hooks }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      {{- include "millrace.podBasics" . | nindent 6 }}
      containers:
        {{- include "millrace.command" (list . "validate") | nindent 8 }}
      volumes:
        {{- include "millrace.configVolumes" (list . $name true) | nindent 8 }}
{{- end }}
