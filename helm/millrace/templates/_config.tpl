{{- define "millrace.configKey" -}}
{{ .Values.configFile.name | default "millrace.yaml" }}
{{- end }}

{{/* Only senders that come through a Service need time to move away. */}}
{{- define "millrace.delaySeconds" -}}
{{ if and (include "millrace.hasPods" .) (include "millrace.ports" . | fromJsonArray) }}{{ int .Values.shutdown.delaySeconds }}{{ else }}0{{ end }}
{{- end }}

{{/* Takes a source's type. */}}
{{- define "millrace.takesTls" -}}
{{ if has . (list "http" "avro" "thrift" "syslogtcp" "multiportsyslogtcp") }}true{{ end }}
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
{{- $tls := dict "certFile" (print $secrets "/tls/tls.crt") "keyFile" (print $secrets "/tls/tls.key") }}
{{- if .Values.tls.verifyClients }}{{ $_ := set $tls "clientCaFile" (print $secrets "/tls/ca.crt") }}{{ end }}
{{- $known := include "millrace.sources" . | fromJson }}
{{- $sources := dict }}
{{- range $name, $source := include "millrace.givenSources" . | fromJson }}
{{- $own := get $known $name }}
{{- $added := hasKey $own "ack" | ternary dict (deepCopy $ack) }}
{{- if and $.Values.tls.secretName (include "millrace.takesTls" $own.type) }}{{ $_ := set $added "tls" (deepCopy $tls) }}{{ end }}
{{- if and $.Values.auth.secretName (eq $own.type "http") }}
{{- $_ := set $added "bearerTokenFile" (print $secrets "/auth/" $.Values.auth.key) }}
{{- end }}
{{- $_ := set $sources $name (merge ($source | default dict) $added) }}
{{- end }}
{{- $_ := set $config "sources" $sources }}

{{- $_ := set $config "sinks" ($config.sinks | default (include "millrace.trialSinks" . | fromYaml)) }}
{{- range $sink := $config.sinks }}
{{- $destinations := list $sink }}
{{- range pick $sink "failover" "balance" }}{{ $destinations = concat $destinations (kindIs "slice" . | ternary . (list .)) }}{{ end }}
{{- range compact $destinations }}
{{- if and $.Values.kerberos.secretName (hasKey (.hbase | default dict) "kerberos") }}
{{- $keytab := dict "keytab" (print $secrets "/kerberos/" $.Values.kerberos.key) }}
{{- $_ := set .hbase "kerberos" (merge (.hbase.kerberos | default dict) $keytab) }}
{{- end }}
{{- end }}
{{- end }}

{{- $delay := include "millrace.delaySeconds" . | atoi }}
{{- $_ := set $config "shutdown" (dict "delay" (printf "%ds" $delay) "timeout" (printf "%ds" (int .Values.shutdown.timeoutSeconds))) }}
{{- toYaml $config }}
{{- end }}

{{- define "millrace.configData" -}}
{{- $data := deepCopy .Values.files }}
{{- with .Values.kerberos.krb5Conf }}{{ $_ := set $data "krb5.conf" . }}{{ end }}
{{- if not .Values.configFile.name }}{{ $_ := set $data "millrace.yaml" (print (include "millrace.config" .) "\n") }}{{ end }}
{{- toYaml $data }}
{{- end }}
