{{/*
For an application's chart, which passes .Subcharts.millrace:

  serviceAccountName: {{ include "millrace.serviceAccountName" .Subcharts.millrace }}
  initContainers:
    {{- include "millrace.sidecar" .Subcharts.millrace | nindent 8 }}
  volumes:
    {{- include "millrace.volumes" .Subcharts.millrace | nindent 8 }}

If the sidecar reads files, the application's container has "millrace.sharedMounts" among its volumeMounts.
*/}}
{{- define "millrace.sidecar" -}}
{{- if ne .Values.mode "sidecar" }}{{ fail "to include millrace.sidecar, set the millrace chart's mode to sidecar" }}{{ end -}}
- name: millrace
  restartPolicy: Always
  {{- include "millrace.server" . | nindent 2 }}
{{- end }}

{{/* The container that serves, in every mode. */}}
{{- define "millrace.server" -}}
{{- $hasPods := include "millrace.hasPods" . }}
{{- $host := include "millrace.listenHost" . }}
{{- $basics := include "millrace.containerBasics" . | fromYaml }}
{{- if and (eq .Values.mode "daemonset") (not (hasKey .Values.securityContext "runAsUser")) }}
{{- /* Only root may read the node's logs. It needs no capability for that. */}}
{{- $_ := set (set $basics.securityContext "runAsUser" 0) "runAsNonRoot" false }}
{{- end }}
{{- toYaml $basics }}
env:
  - name: MILLRACE_LISTEN
    value: {{ if $hasPods }}{{ quote $host }}{{ else }}127.0.0.1{{ end }}
  - name: MILLRACE_METRICS_LISTEN
    value: "{{ $host }}:{{ int .Values.monitoring.port }}"
  - name: MILLRACE_LOG_FORMAT
    value: {{ .Values.logFormat }}
  {{- if not $hasPods }}
  - name: MILLRACE_WAIT_FOR_CONFIG
    value: "true"
  {{- end }}
  {{- if .Values.rbac.create }}
  - name: MILLRACE_CONFIG_MAP
    value: {{ include "millrace.fullname" . | quote }}
  {{- if or (include "millrace.isService" .) (include "millrace.isDrainedOnRemoval" .) }}
  - name: MILLRACE_{{ eq .Values.mode "service" | ternary "STATEFUL" "DAEMON" }}_SET
    value: {{ include "millrace.fullname" . | quote }}
  {{- end }}
  {{- end }}
  {{- range $variable, $field := dict "NAME" "name" "NAMESPACE" "namespace" "UID" "uid" }}
  - name: MILLRACE_POD_{{ $variable }}
    valueFrom:
      fieldRef:
        fieldPath: metadata.{{ $field }}
  {{- end }}
  {{- include "millrace.env" . | nindent 2 }}
ports:
  {{- if $hasPods }}
  {{- range include "millrace.ports" . | fromJsonArray }}
  - containerPort: {{ int .port }}
    protocol: {{ .protocol }}
  {{- end }}
  {{- end }}
  - name: millrace-stats
    containerPort: {{ int .Values.monitoring.port }}
{{- range $probe, $path := dict "startup" "/readyz" "readiness" "/readyz" "liveness" "/healthz" }}
{{ $probe }}Probe:
  {{- $defaults := dict "httpGet" (dict "path" $path "port" (int $.Values.monitoring.port)) }}
  {{- if and (include "millrace.isDrainedOnRemoval" $) (ne $probe "readiness") }}
  {{- $_ := set $defaults "terminationGracePeriodSeconds" (include "millrace.stopSeconds" $ | atoi) }}
  {{- end }}
  {{- merge (deepCopy (get $.Values.probes $probe | default dict)) $defaults | toYaml | nindent 2 }}
{{- end }}
{{- if and .Values.configFile.name (include "millrace.delaySeconds" . | atoi) }}
# In place of shutdown.delay, which the chart cannot put in a configFile.
lifecycle:
  preStop:
    sleep:
      seconds: {{ include "millrace.delaySeconds" . }}
{{- end }}
volumeMounts:
  {{- include "millrace.mounts" . | nindent 2 }}
  {{- include "millrace.apiMount" . | trim | nindent 2 }}
{{- end }}

{{/* How long a pod that is being replaced may take to stop. */}}
{{- define "millrace.stopSeconds" -}}
{{ add (include "millrace.delaySeconds" .) .Values.shutdown.timeoutSeconds 5 }}
{{- end }}

{{/* The rest is shared with the hooks, so that they see the configuration as the server does. */}}

{{- define "millrace.containerBasics" -}}
image: {{ include "millrace.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml (.Values.securityContext | default dict) | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- with .Values.envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "millrace.env" -}}
- name: MILLRACE_CONFIG
  value: /etc/millrace/{{ include "millrace.configKey" . }}
{{- with .Values.configFile.agent }}
- name: MILLRACE_AGENT
  value: {{ quote . }}
{{- end }}
{{- /* A node's disk outlives a pod, but nodes are replaced too, so dead letters do not stay there. */}}
{{- $isTemporary := or (eq .Values.mode "daemonset") (not (include "millrace.isPersistent" .)) }}
{{- if and $isTemporary (not (and .Values.persistence.acceptLoss .Values.configFile.name)) }}
- name: MILLRACE_TEMPORARY_DISK
  value: "true"
{{- end }}
{{- with include "millrace.volumeSize" . }}
- name: MILLRACE_VOLUME_SIZE
  value: {{ include "millrace.bytes" . | quote }}
{{- end }}
{{- if or .Values.kerberos.krb5Conf (hasKey .Values.files "krb5.conf") }}
- name: KRB5_CONFIG
  value: /etc/millrace/krb5.conf
{{- end }}
{{- with .Values.env }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "millrace.podBasics" -}}
{{- $added := dict }}
{{- /* OpenShift gives each namespace a group, and refuses any other. */}}
{{- if not (include "millrace.isOpenShift" .) }}{{ $_ := set $added "fsGroup" 65532 }}{{ end }}
{{- range include "millrace.ports" . | fromJsonArray }}
{{- if lt (int .port) 1024 }}{{ $_ := set $added "sysctls" (list (dict "name" "net.ipv4.ip_unprivileged_port_start" "value" "0")) }}{{ end }}
{{- end -}}
automountServiceAccountToken: false
securityContext:
  {{- mergeOverwrite $added (.Values.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* A container that runs one millrace command. Takes (list CONTEXT ARGUMENT...). It ends with its mounts. */}}
{{- define "millrace.command" -}}
{{- $context := first . -}}
- name: {{ index . 1 }}
  args: {{ rest . | toJson }}
  {{- include "millrace.containerBasics" $context | nindent 2 }}
  env:
    {{- include "millrace.env" $context | nindent 4 }}
  volumeMounts:
    {{- include "millrace.mounts" $context | nindent 4 }}
{{- end }}
