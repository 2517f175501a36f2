{{/* Refuses values that the schema allows and that would lose events or quietly do nothing. */}}
{{- define "millrace.check" -}}
{{- $isPersistent := include "millrace.isPersistent" . }}
{{- $remedy := eq .Values.mode "service" | ternary "persistence.enabled" "sidecar.dataVolume" }}
{{- $mustAskHBase := not (or $isPersistent .Values.persistence.acceptLoss) }}

{{- with .Values.configFile.name }}
{{- if $.Values.config }}{{ fail "set config or configFile, not both" }}{{ end }}
{{- if not (hasKey $.Values.files .) }}{{ fail (printf "configFile.name: files has no %q" .) }}{{ end }}
{{- if or $.Values.tls.secretName $.Values.auth.secretName }}
{{- fail "tls and auth cannot change a configFile; mount the Secrets with extraVolumes and name their files in it" }}
{{- end }}
{{- $asking := regexFindAll `(?im)^[^#!\n]*\back[ =:"']+hbase` (get $.Values.files .) -1 }}
{{- if and $mustAskHBase (lt (len $asking) (len (include "millrace.ports" $ | fromJson))) }}
{{- fail (printf "%s is on a temporary volume, so a deleted pod could lose acknowledged events; set `ack` to hbase on each of its sources, or set %s or persistence.acceptLoss" . $remedy) }}
{{- end }}
{{- else }}
{{- if or .Values.configFile.ports .Values.configFile.agent }}{{ fail "configFile.ports and configFile.agent need configFile.name" }}{{ end }}
{{- if hasKey .Values.files "millrace.yaml" }}{{ fail "files has a millrace.yaml; to use it, set configFile.name" }}{{ end }}
{{- $usesKerberos := false }}
{{- range .Values.config.sinks }}{{ $usesKerberos = or $usesKerberos (hasKey (.hbase | default dict) "kerberos") }}{{ end }}
{{- if and .Values.kerberos.secretName (not $usesKerberos) }}
{{- fail "kerberos.secretName is set, and no sink has hbase.kerberos; an empty one will do" }}
{{- end }}
{{- end }}

{{- range $name, $source := .Values.config.sources }}
{{- if and $mustAskHBase (eq (get ($source | default dict) "ack" | toString | lower) "disk") }}
{{- fail (printf "config.sources.%s has `ack: disk` on a temporary volume, so a deleted pod could lose acknowledged events; remove it, or set %s or persistence.acceptLoss" $name $remedy) }}
{{- end }}
{{- end }}

{{- $ports := append (include "millrace.ports" . | fromJson | values) (float64 .Values.monitoring.port) }}
{{- if ne (len $ports) (len (uniq $ports)) }}{{ fail "each source, and monitoring.port, needs a port of its own" }}{{ end }}
{{- if hasKey .Values.config "shutdown" }}
{{- fail "set shutdown.delaySeconds and shutdown.timeoutSeconds in place of config.shutdown, as the grace period follows them" }}
{{- end }}
{{- if and .Values.tls.verifyClients (not .Values.tls.secretName) }}{{ fail "tls.verifyClients needs tls.secretName" }}{{ end }}
{{- if and .Values.autoscaling.enabled $isPersistent }}
{{- fail "autoscaling needs persistence.enabled: false, as scaling in could leave events on a volume with no pod" }}
{{- end }}
{{- if include "millrace.isService" . }}
{{- if .Values.monitoring.podMonitor.enabled }}{{ fail "in service mode, use monitoring.serviceMonitor" }}{{ end }}
{{- else }}
{{- if .Values.monitoring.serviceMonitor.enabled }}{{ fail "in sidecar mode, use monitoring.podMonitor" }}{{ end }}
{{- if .Values.persistence.enabled }}{{ fail "in sidecar mode, name a volume of the application's pod in sidecar.dataVolume" }}{{ end }}
{{- end }}
{{- include "millrace.checkNumbers" (list "config" .Values.config) }}

{{- /* `helm upgrade --set` forgets earlier values, which must not turn a real release into a trial. */}}
{{- if include "millrace.isTrial" . }}
{{- with lookup "v1" "ConfigMap" .Release.Namespace (include "millrace.fullname" .) }}
{{- if not (dig "metadata" "annotations" "millrace/trial" "" .) }}
{{- fail "this release has sinks, and these values have none; pass its values again, or --reuse-values" }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Helm reads numbers as floats, which round from 2^53. Takes (list PATH VALUE). */}}
{{- define "millrace.checkNumbers" -}}
{{- $path := first . }}
{{- $value := last . }}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) }}
{{- range $key, $item := $value }}{{ include "millrace.checkNumbers" (list (printf "%s.%v" $path $key) $item) }}{{ end }}
{{- else if kindIs "float64" $value }}
{{- if or (ge $value 9007199254740992.0) (le $value -9007199254740992.0) }}
{{- fail (printf "%s: Helm rounds a number this large; put it in quotes" $path) }}
{{- end }}
{{- end }}
{{- end }}
