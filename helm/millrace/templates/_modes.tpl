{{/* The templates named is..., has... and runs... give "true" or nothing. */}}

{{- define "millrace.isTrial" -}}
{{ if not (or .Values.config.sinks .Values.configFile.name) }}true{{ end }}
{{- end }}

{{- define "millrace.isService" -}}
{{ if eq .Values.mode "service" }}true{{ end }}
{{- end }}

{{/* The release runs instances in pods of its own. */}}
{{- define "millrace.hasPods" -}}
{{ if has .Values.mode (list "service" "daemonset") }}true{{ end }}
{{- end }}

{{- define "millrace.hasConfig" -}}
{{ if ne .Values.mode "webhook" }}true{{ end }}
{{- end }}

{{- define "millrace.isPersistent" -}}
{{- if not (include "millrace.hasPods" .) }}
{{- if .Values.sidecar.dataVolume }}true{{ end }}
{{- else if kindIs "bool" .Values.persistence.enabled }}
{{- if .Values.persistence.enabled }}true{{ end }}
{{- else if not (include "millrace.isTrial" .) }}true
{{- end }}
{{- end }}

{{- define "millrace.isStatefulSet" -}}
{{ and (include "millrace.isService" .) (include "millrace.isPersistent" .) }}
{{- end }}

{{- define "millrace.workloadKind" -}}
{{ if include "millrace.isStatefulSet" . }}StatefulSet{{ else if include "millrace.isService" . }}Deployment{{ else }}DaemonSet{{ end }}
{{- end }}

{{/* A pod that is removed for good stays until its backlog is delivered. It needs the API to tell. */}}
{{- define "millrace.isDrainedOnRemoval" -}}
{{ if and (include "millrace.hasPods" .) (include "millrace.isPersistent" .) .Values.rbac.create }}true{{ end }}
{{- end }}

{{- define "millrace.isOpenShift" -}}
{{- if kindIs "bool" .Values.openShift }}{{ if .Values.openShift }}true{{ end }}
{{- else if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true
{{- end }}
{{- end }}

{{/*
Helm, Flux and Argo CD tell the chart their cluster's kinds, and run hooks. A plain `helm template` does not, and kubectl
would apply its hooks as workloads.
*/}}
{{- define "millrace.runsHooks" -}}
{{ if and (include "millrace.hasConfig" .) (.Capabilities.APIVersions.Has "batch/v1/Job") }}true{{ end }}
{{- end }}

{{- define "millrace.replicas" -}}
{{- if kindIs "invalid" .Values.replicaCount }}{{ if include "millrace.isTrial" . }}1{{ else }}2{{ end }}
{{- else }}{{ int .Values.replicaCount }}{{ end }}
{{- end }}
