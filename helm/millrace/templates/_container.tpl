{{/*
For an application's chart, which passes .Subcharts.millrace:

  serviceAccountName: {{ include "millrace.serviceAccountName" .Subcharts.millrace }}
  initContainers:
    {{- include "millrace.sidecar" .Subcharts.millrace | nindent 8 }}
  volumes:
    {{- include "millrace.volumes" .Subcharts.millrace | nindent 8 }}
*/}}
{{- define "millrace.sidecar" -}}
{{- if include "millrace.isService" . }}{{ fail "to include millrace.sidecar, set the millrace chart's mode to sidecar" }}{{ end -}}
- name: millrace
  restartPolicy: Always
  {{- include "millrace.server" . | nindent 2 }}
{{- end }}

{{/* The container that serves, in either mode. */}}
{{- define "millrace.server" -}}
{{- $isService := include "millrace.isService" . }}
{{- $ports := include "millrace.ports" . | fromJson }}
{{- $host := contains ":" .Values.listenHost | ternary (printf "[%s]" .Values.listenHost) .Values.listenHost }}
{{- include "millrace.containerBasics" . }}
env:
  - name: MILLRACE_LISTEN
    value: {{ if $isService }}{{ quote $host }}{{ else }}127.0.0.1{{ end }}
  - name: MILLRACE_METRICS_LISTEN
    value: "{{ $host }}:{{ int .Values.monitoring.port }}"
  - name: MILLRACE_LOG_FORMAT
    value: {{ .Values.logFormat }}
  {{- if .Values.rbac.create }}
  - name: MILLRACE_CONFIG_MAP
    value: {{ include "millrace.fullname" . | quote }}
  {{- end }}
  {{- range $variable, $field := dict "NAME" "name" "NAMESPACE" "namespace" "UID" "uid" }}
  - name: MILLRACE_POD_{{ $variable }}
    valueFrom:
      fieldRef:
        fieldPath: metadata.{{ $field }}
  {{- end }}
  {{- include "millrace.env" . | nindent 2 }}
ports:
  {{- if $isService }}
  {{- range $ports }}
  - containerPort: {{ int . }}
  {{- end }}
  {{- end }}
  - name: millrace-stats
    containerPort: {{ int .Values.monitoring.port }}
{{- range $probe, $path := dict "startup" "/readyz" "readiness" "/readyz" "liveness" "/healthz" }}
{{ $probe }}Probe:
  {{- $request := dict "httpGet" (dict "path" $path "port" (int $.Values.monitoring.port)) }}
  {{- merge (deepCopy (get $.Values.probes $probe | default dict)) $request | toYaml | nindent 2 }}
{{- end }}
{{- if and $isService .Values.configFile.name .Values.shutdown.delaySeconds }}
# In place of shutdown.delay, which the chart cannot put in a configFile.
lifecycle:
  preStop:
    sleep:
      seconds: {{ int .Values.shutdown.delaySeconds }}
{{- end }}
volumeMounts:
  {{- include "millrace.mounts" . | nindent 2 }}
  {{- if .Values.rbac.create }}
  - name: millrace-api
    mountPath: /var/run/secrets/kubernetes.io/serviceaccount
    readOnly: true
  {{- end }}
{{- end }}

{{/* The volumes of the pod that serves. The API token has one of its own, which only millrace's container mounts. */}}
{{- define "millrace.volumes" -}}
{{- include "millrace.configVolumes" (list . (include "millrace.fullname" .) false) }}
{{- if not (include "millrace.isPersistent" .) }}
- name: millrace-data
  emptyDir: {}
{{- end }}
{{- if .Values.rbac.create }}
- name: millrace-api
  projected:
    sources:
      - serviceAccountToken:
          path: token
      - configMap:
          name: kube-root-ca.crt
      - downwardAPI:
          items:
            - path: namespace
              fieldRef:
                fieldPath: metadata.namespace
{{- end }}
{{- end }}

{{/* The rest is shared with the hooks, so that they see the configuration as the server does. */}}

{{- define "millrace.containerBasics" -}}
image: {{ include "millrace.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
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
{{- if or .Values.kerberos.krb5Conf (hasKey .Values.files "krb5.conf") }}
- name: KRB5_CONFIG
  value: /etc/millrace/krb5.conf
{{- end }}
{{- with .Values.env }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "millrace.dataVolume" -}}
{{ eq .Values.mode "sidecar" | ternary .Values.sidecar.dataVolume "" | default "millrace-data" }}
{{- end }}

{{- define "millrace.mounts" -}}
- name: millrace-config
  mountPath: /etc/millrace
  readOnly: true
- name: {{ include "millrace.dataVolume" . }}
  mountPath: /var/lib/millrace
{{- range list "tls" "auth" "kerberos" }}
{{- if (get $.Values .).secretName }}
- name: millrace-{{ . }}
  mountPath: /var/run/secrets/millrace/{{ . }}
  readOnly: true
{{- end }}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/*
Takes (list CONTEXT CONFIG_MAP ONLY_CHECKS). A pod that only checks has a data volume of its own, and starts without
its Secrets, so that a missing one is an error that names the file.
*/}}
{{- define "millrace.configVolumes" -}}
{{- $values := (index . 0).Values }}
{{- $onlyChecks := index . 2 -}}
- name: millrace-config
  configMap:
    name: {{ index . 1 }}
{{- range $purpose := list "tls" "auth" "kerberos" }}
{{- with (get $values $purpose).secretName }}
- name: millrace-{{ $purpose }}
  secret:
    secretName: {{ quote . }}
    optional: {{ $onlyChecks }}
{{- end }}
{{- end }}
{{- $dataVolume := include "millrace.dataVolume" (index . 0) }}
{{- range $values.extraVolumes }}
{{- if not (and $onlyChecks (eq .name $dataVolume)) }}
{{ list . | toYaml }}
{{- end }}
{{- end }}
{{- if $onlyChecks }}
- name: {{ $dataVolume }}
  emptyDir: {}
{{- end }}
{{- end }}

{{- define "millrace.podBasics" -}}
automountServiceAccountToken: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* A container that runs one millrace command. Takes (list CONTEXT ARGUMENT...). */}}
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
