{{/* The templates named is... give "true" or nothing. */}}

{{- define "millrace.isTrial" -}}
{{ if not (or .Values.config.sinks .Values.configFile.name) }}true{{ end }}
{{- end }}

{{- define "millrace.isService" -}}
{{ if eq .Values.mode "service" }}true{{ end }}
{{- end }}

{{- define "millrace.isPersistent" -}}
{{- if not (include "millrace.isService" .) }}
{{- if .Values.sidecar.dataVolume }}true{{ end }}
{{- else if kindIs "bool" .Values.persistence.enabled }}
{{- if .Values.persistence.enabled }}true{{ end }}
{{- else if not (include "millrace.isTrial" .) }}true
{{- end }}
{{- end }}

{{- define "millrace.replicas" -}}
{{- if kindIs "invalid" .Values.replicaCount }}{{ if include "millrace.isTrial" . }}1{{ else }}2{{ end }}
{{- else }}{{ int .Values.replicaCount }}{{ end }}
{{- end }}

{{- define "millrace.configKey" -}}
{{ .Values.configFile.name | default "millrace.yaml" }}
{{- end }}

{{/* Takes a source, which may be null. */}}
{{- define "millrace.isHttp" -}}
{{- $type := get (. | default dict) "type" | default "http" | toString | lower }}
{{- if or (eq $type "http") (hasSuffix ".httpsource" $type) }}true{{ end }}
{{- end }}

{{/* The port of each source that listens, as JSON. */}}
{{- define "millrace.ports" -}}
{{- $ports := deepCopy .Values.configFile.ports }}
{{- range $name, $source := .Values.config.sources }}
{{- $key := empty (include "millrace.isHttp" $source) | ternary "port" "listen" }}
{{- $listen := toString (get ($source | default dict) $key) }}
{{- if hasSuffix "}" $listen }}
{{- fail (printf "config.sources.%s.%s: the chart must know the port, so write it without a variable" $name $key) }}
{{- end }}
{{- if or $listen (eq $key "listen") }}
{{- $_ := set $ports $name (regexFind "(^|:)[0-9]+$" $listen | trimPrefix ":" | default "5140" | atoi) }}
{{- end }}
{{- end }}
{{- if or $ports .Values.config.sources }}{{ toJson $ports }}{{ else }}{"http":5140}{{ end }}
{{- end }}

{{/* The ordinals of this release's volumes that no pod uses, as JSON. */}}
{{- define "millrace.orphans" -}}
{{- $ordinals := list }}
{{- range .Values.persistence.orphanOrdinals }}{{ $ordinals = append $ordinals (int .) }}{{ end }}
{{- $prefix := printf "millrace-data-%s-" (include "millrace.fullname" .) }}
{{- if and .Values.persistence.drainOrphans (include "millrace.isService" .) }}
{{- range (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "").items }}
{{- if and (regexMatch (printf "^%s[0-9]+$" (regexQuoteMeta $prefix)) .metadata.name) (not .metadata.deletionTimestamp) }}
{{- $ordinals = append $ordinals (trimPrefix $prefix .metadata.name | atoi) }}
{{- end }}
{{- end }}
{{- end }}
{{- $used := ternary (include "millrace.replicas" . | atoi) 0 (eq (include "millrace.isPersistent" .) "true") }}
{{- $orphans := list }}
{{- range uniq $ordinals }}{{ if ge . $used }}{{ $orphans = append $orphans . }}{{ end }}{{ end }}
{{- toJson $orphans }}
{{- end }}

{{- define "millrace.trialSinks" -}}
events:
  hbase: {embedded: true}
  table: events
  serializer:
    type: template
    rowKey: "%{timestamp}-%{id()}"
    columns:
      "event:body": "%{body}"
    headersFamily: headers
{{- end }}

{{/* .Values.config, with what follows from the other values filled in. It never passes through `tpl`. */}}
{{- define "millrace.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $secrets := "/var/run/secrets/millrace" }}

{{- $ack := dict "ack" (eq (include "millrace.isPersistent" .) "true" | ternary "disk" "hbase") }}
{{- $access := dict }}
{{- if .Values.tls.secretName }}
{{- $tls := dict "certFile" (print $secrets "/tls/tls.crt") "keyFile" (print $secrets "/tls/tls.key") }}
{{- if .Values.tls.verifyClients }}{{ $_ := set $tls "clientCaFile" (print $secrets "/tls/ca.crt") }}{{ end }}
{{- $_ := set $access "tls" $tls }}
{{- end }}
{{- if .Values.auth.secretName }}
{{- $_ := set $access "bearerTokenFile" (print $secrets "/auth/" .Values.auth.key) }}
{{- end }}
{{- $sources := dict }}
{{- range $name, $source := $config.sources | default (dict "http" dict) }}
{{- $isHttp := include "millrace.isHttp" $source }}
{{- if and $access (not $isHttp) (hasKey $source "port") }}
{{- fail (printf "config.sources.%s: tls and auth protect http sources only, and would leave this port open" $name) }}
{{- end }}
{{- $_ := set $sources $name (merge ($source | default dict) (deepCopy $ack) (empty $isHttp | ternary dict (deepCopy $access))) }}
{{- end }}
{{- $_ := set $config "sources" $sources }}

{{- $_ := set $config "sinks" ($config.sinks | default (include "millrace.trialSinks" . | fromYaml)) }}
{{- range $config.sinks }}
{{- if and $.Values.kerberos.secretName (hasKey (.hbase | default dict) "kerberos") }}
{{- $keytab := dict "keytab" (print $secrets "/kerberos/" $.Values.kerberos.key) }}
{{- $_ := set .hbase "kerberos" (merge (.hbase.kerberos | default dict) $keytab) }}
{{- end }}
{{- end }}

{{- $delay := eq .Values.mode "service" | ternary (int .Values.shutdown.delaySeconds) 0 }}
{{- $_ := set $config "shutdown" (dict "delay" (printf "%ds" $delay) "timeout" (printf "%ds" (int .Values.shutdown.timeoutSeconds))) }}
{{- toYaml $config }}
{{- end }}

{{- define "millrace.configData" -}}
{{- $data := deepCopy .Values.files }}
{{- with .Values.kerberos.krb5Conf }}{{ $_ := set $data "krb5.conf" . }}{{ end }}
{{- if not .Values.configFile.name }}{{ $_ := set $data "millrace.yaml" (print (include "millrace.config" .) "\n") }}{{ end }}
{{- toYaml $data }}
{{- end }}
