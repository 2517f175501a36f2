{{- define "millrace.webhook.selectorLabels" -}}
{{ include "millrace.releaseLabels" . }}
app.kubernetes.io/component: webhook
{{- end }}

{{- define "millrace.webhook.secretName" -}}
{{ .Values.webhook.secretName | default (include "millrace.fullname" .) }}
{{- end }}

{{/*
What the webhook adds to a pod, as JSON: the sidecar that an application's chart would include. The pod keeps its own
service account, so it gets no token. Its ConfigMap may have a krb5.conf.
*/}}
{{- define "millrace.webhook.sidecar" -}}
{{- $changes := dict "mode" "sidecar" "rbac" (dict "create" false) "files" (dict "krb5.conf" "") }}
{{- $context := dict "Values" (mergeOverwrite (deepCopy .Values) $changes) "Chart" .Chart "Release" .Release "Capabilities" .Capabilities }}
{{- $container := include "millrace.sidecar" $context | fromYamlArray | first }}
{{- toPrettyJson (dict "container" $container "volumes" (include "millrace.volumes" $context | fromYamlArray)) }}
{{- end }}

{{/* Takes (list CONTEXT RESOURCE AUTHORITY), the last in base64. */}}
{{- define "millrace.webhook.basics" -}}
{{- $context := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service:
    namespace: {{ $context.Release.Namespace | quote }}
    name: {{ include "millrace.fullname" $context | quote }}
    path: /{{ index . 1 }}
  {{- with index . 2 }}
  caBundle: {{ . }}
  {{- end }}
namespaceSelector:
  {{- toYaml $context.Values.webhook.namespaceSelector | nindent 2 }}
{{- end }}
