{{/* Refuses values that the schema allows and that would lose events or quietly do nothing. */}}
{{- define "millrace.check" -}}
{{- $isPersistent := include "millrace.isPersistent" . }}
{{- $remedy := eq .Values.mode "sidecar" | ternary "sidecar.dataVolume" "persistence.enabled" }}
{{- $mustAskHBase := not (or $isPersistent .Values.persistence.acceptLoss) }}

{{- with .Values.configFile.name }}
{{- if $.Values.config }}{{ fail "set config or configFile, not both" }}{{ end }}
{{- if not (hasKey $.Values.files .) }}{{ fail (printf "configFile.name: files has no %q" .) }}{{ end }}
{{- if or $.Values.tls.secretName $.Values.auth.secretName }}
{{- fail "tls and auth cannot change a configFile; mount the Secrets with extraVolumes and name their files in it" }}
{{- end }}
{{- else }}
{{- if or .Values.configFile.ports .Values.configFile.agent }}{{ fail "configFile.ports and configFile.agent need configFile.name" }}{{ end }}
{{- if hasKey .Values.files "millrace.yaml" }}{{ fail "files has a millrace.yaml; to use it, set configFile.name" }}{{ end }}
{{- if and .Values.kerberos.secretName (not (contains "/millrace/kerberos/" (include "millrace.configData" .))) }}
{{- fail "kerberos.secretName is set, and no sink has hbase.kerberos; an empty one will do" }}
{{- end }}
{{- end }}

{{- range $name, $source := include "millrace.sources" . | fromJson }}
{{- if and $mustAskHBase (eq ($source.ack | toString | lower) "disk") }}
{{- fail (printf "the source %s has `ack: disk` on a temporary volume, so a deleted pod could lose acknowledged events; remove it, or set %s or persistence.acceptLoss" $name $remedy) }}
{{- end }}
{{- end }}
{{- include "millrace.checkPorts" . }}
{{- include "millrace.checkVolumes" . }}

{{- if hasKey .Values.config "shutdown" }}
{{- fail "set shutdown.delaySeconds and shutdown.timeoutSeconds in place of config.shutdown, as the grace period follows them" }}
{{- end }}
{{- if and .Values.tls.verifyClients (not .Values.tls.secretName) }}{{ fail "tls.verifyClients needs tls.secretName" }}{{ end }}
{{- if and .Values.autoscaling.enabled $isPersistent }}
{{- fail "autoscaling needs persistence.enabled: false, as scaling in could leave events on a volume with no pod" }}
{{- end }}
{{- if and .Values.autoscaling.enabled (not (include "millrace.isService" .)) }}{{ fail "autoscaling needs mode: service" }}{{ end }}
{{- if include "millrace.hasPods" . }}
{{- if .Values.monitoring.podMonitor.enabled }}{{ fail "except in sidecar mode, use monitoring.serviceMonitor" }}{{ end }}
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

{{- define "millrace.checkPorts" -}}
{{- $taken := list (printf "%d/TCP" (int .Values.monitoring.port)) }}
{{- range include "millrace.ports" . | fromJsonArray }}
{{- $port := printf "%d/%s" (int .port) .protocol }}
{{- if has $port $taken }}{{ fail (printf "the source %s: each source, and monitoring.port, needs a port of its own" .source) }}{{ end }}
{{- $taken = append $taken $port }}
{{- if and $.Values.tls.secretName (not (include "millrace.takesTls" .type)) }}
{{- fail (printf "the source %s has no TLS, so tls would leave this port open" .source) }}
{{- else if and $.Values.auth.secretName (ne .type "http") (not $.Values.tls.verifyClients) }}
{{- fail (printf "the source %s takes no token, so auth would leave this port open; set tls.verifyClients too" .source) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "millrace.checkVolumes" -}}
{{- $size := include "millrace.volumeSize" . }}
{{- $bytes := include "millrace.bytes" $size | int64 }}
{{- $spool := dig "spool" "maxBytes" "" .Values.config }}
{{- if and $size (gt (include "millrace.bytes" $spool | int64) $bytes) }}
{{- fail (printf "config.spool.maxBytes: a spool of %v does not fit its volume of %s" $spool $size) }}
{{- end }}

{{- if include "millrace.isStatefulSet" . }}
{{- $name := include "millrace.fullname" . }}
{{- $steps := printf "to grow the volumes, expand each claim, run `kubectl delete statefulset %s --cascade=orphan`, and upgrade again" $name }}
{{- range $ordinal, $actual := include "millrace.claims" . | fromJson }}
{{- if and (lt (atoi $ordinal) (include "millrace.replicas" $ | atoi)) (lt (include "millrace.bytes" $actual | int64) $bytes) }}
{{- fail (printf "persistence.size is %s, and the claim millrace-data-%s-%s has %s; %s" $size $name $ordinal $actual $steps) }}
{{- end }}
{{- end }}
{{- /* Kubernetes would refuse it too, but only after the ConfigMap has changed. */}}
{{- range dig "spec" "volumeClaimTemplates" list (lookup "apps/v1" "StatefulSet" .Release.Namespace $name) }}
{{- if ne (include "millrace.bytes" .spec.resources.requests.storage | int64) $bytes }}
{{- fail (printf "persistence.size is %s, and a StatefulSet keeps its %s; %s" $size .spec.resources.requests.storage $steps) }}
{{- end }}
{{- end }}
{{- end }}

{{- range $path, $input := include "millrace.inputs" . | fromJson }}
{{- if and (include "millrace.isService" $) (hasKey $input.volume "emptyDir") }}
{{- fail (printf "a source reads %s, where nothing is mounted; use /mnt/claims/CLAIM, extraVolumeMounts or another mode" $path) }}
{{- end }}
{{- $isAlone := and (include "millrace.isStatefulSet" $) (le (include "millrace.replicas" $ | atoi) 1) }}
{{- if and $input.volume.persistentVolumeClaim (include "millrace.hasPods" $) (not $isAlone) }}
{{- fail (printf "each pod would read all of %s, so it needs mode: service, persistence and replicaCount: 1" $path) }}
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
