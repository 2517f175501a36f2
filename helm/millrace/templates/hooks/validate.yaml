{{/* The metrics ports of the instances that may have a backlog, as JSON. */}}
{{- define "millrace.runningInstances" -}}
{{- $name := include "millrace.fullname" . }}
{{- $port := int .Values.monitoring.port }}
{{- $addresses := list }}
{{- /* A rollback runs the hook as it was once rendered, when pods had other addresses. */}}
{{- if and .Release.IsUpgrade (not (has "pre-rollback" .Values.validation.hooks)) }}
{{- range $pod := (lookup "v1" "Pod" .Release.Namespace "").items }}
{{- range $pod.spec.volumes }}
{{- if and (eq .name "millrace-config") (eq (dig "configMap" "name" "" .) $name) (eq $pod.status.phase "Running") }}
{{- $addresses = append $addresses (printf (contains ":" $pod.status.podIP | ternary "[%s]:%d" "%s:%d") $pod.status.podIP $port) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if and (not $addresses) (include "millrace.hasPods" .) }}{{ $addresses = list (printf "%s-pods:%d" $name $port) }}{{ end }}
{{- toJson $addresses }}
{{- end }}

{{- if and (include "millrace.runsHooks" .) .Values.validation.hooks (or .Values.config .Values.configFile.name) -}}
{{- $name := printf "%s-validate" (include "millrace.fullname" .) }}
{{- $command := list . "validate" }}
{{- range include "millrace.runningInstances" . | fromJsonArray }}{{ $command = append $command (print "--against=" .) }}{{ end }}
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
    metadata:
      labels:
        {{- include "millrace.releaseLabels" . | nindent 8 }}
        app.kubernetes.io/component: validate
    spec:
      restartPolicy: Never
      {{- include "millrace.podBasics" . | nindent 6 }}
      containers:
        {{- include "millrace.command" $command | nindent 8 }}
      volumes:
        {{- include "millrace.configVolumes" (list . $name "check") | nindent 8 }}
{{- end }}
