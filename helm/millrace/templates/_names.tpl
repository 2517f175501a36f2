{{- define "millrace.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough for every suffix that this chart and the StatefulSet controller add. */}}
{{- define "millrace.fullname" -}}
{{- $name := include "millrace.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "millrace.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (ternary (include "millrace.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "millrace.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "millrace.releaseLabels" -}}
app.kubernetes.io/name: {{ include "millrace.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The component keeps the hooks' pods out of the Service. */}}
{{- define "millrace.selectorLabels" -}}
{{ include "millrace.releaseLabels" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "millrace.labels" -}}
{{ include "millrace.releaseLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The annotations of what a pod still needs while it delivers its backlog after an uninstall. */}}
{{- define "millrace.keptForDraining" -}}
{{ if include "millrace.isDrainedOnRemoval" . }}helm.sh/resource-policy: keep{{ else }}{}{{ end }}
{{- end }}

{{/* As it stands before a port. */}}
{{- define "millrace.listenHost" -}}
{{ contains ":" .Values.listenHost | ternary (printf "[%s]" .Values.listenHost) .Values.listenHost }}
{{- end }}
