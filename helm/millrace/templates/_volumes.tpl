{{/*
The Secrets and directories that the configuration names and nothing else mounts, as JSON: for each mount's path, its
{name, readOnly, volume}.
*/}}
{{- define "millrace.inputs" -}}
{{- $root := "/var/run/secrets/millrace" }}
{{- $secrets := dict }}
{{- range regexFindAll (print $root "/[a-z0-9][-.a-z0-9]*/") (toJson (list .Values.config .Values.files)) -1 }}
{{- $_ := set $secrets (base .) (base .) }}
{{- end }}
{{- range $purpose := list "tls" "auth" "kerberos" }}
{{- with (get $.Values $purpose).secretName }}{{ $_ := set $secrets $purpose . }}{{ end }}
{{- end }}
{{- $inputs := dict }}
{{- range $directory, $secret := $secrets }}
{{- $_ := set $inputs (printf "%s/%s" $root $directory) (dict "readOnly" true "volume" (dict "secret" (dict "secretName" $secret))) }}
{{- end }}

{{- range $path, $writes := include "millrace.directories" . | fromJson }}
{{- $claim := regexFind "^/mnt/claims/[^/]+" $path }}
{{- $input := dict "readOnly" (not $writes) "volume" (dict "emptyDir" dict) }}
{{- if $claim }}{{ $input = dict "readOnly" false "volume" (dict "persistentVolumeClaim" (dict "claimName" (base $claim))) }}
{{- else if eq $.Values.mode "daemonset" }}{{ $_ := set $input "volume" (dict "hostPath" (dict "path" $path "type" "DirectoryOrCreate")) }}
{{- end }}
{{- $_ := set $inputs ($claim | default $path) $input }}
{{- end }}

{{- $mounted := list "/etc/millrace" "/var/lib/millrace" }}
{{- range .Values.extraVolumeMounts }}{{ $mounted = append $mounted (clean .mountPath) }}{{ end }}
{{- range $path, $input := $inputs }}
{{- $_ := set $input "name" (printf "millrace-%s" (sha256sum $path | trunc 8)) }}
{{- range $mounted }}{{ if hasPrefix (print . "/") (print $path "/") }}{{ $_ := unset $inputs $path }}{{ end }}{{ end }}
{{- end }}
{{- toJson $inputs }}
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
{{- range $path, $input := include "millrace.inputs" . | fromJson }}
- name: {{ $input.name }}
  mountPath: {{ quote $path }}
  readOnly: {{ $input.readOnly }}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* For the application's container: the directories that it shares with the sidecar's sources. */}}
{{- define "millrace.sharedMounts" -}}
{{- range $path, $input := include "millrace.inputs" . | fromJson }}
{{- if not $input.volume.secret }}
- name: {{ $input.name }}
  mountPath: {{ quote $path }}
{{- end }}
{{- end }}
{{- end }}

{{/* The volumes of the pod that serves. */}}
{{- define "millrace.volumes" -}}
{{- include "millrace.configVolumes" (list . (include "millrace.fullname" .) "serve") }}
{{- if not (include "millrace.isPersistent" .) }}
- name: millrace-data
  emptyDir: {}
{{- else if eq .Values.mode "daemonset" }}
- name: millrace-data
  hostPath:
    path: {{ .Values.daemonSet.dataRoot }}/{{ .Release.Namespace }}/{{ include "millrace.fullname" . }}
    type: DirectoryOrCreate
{{- end }}
{{- include "millrace.apiVolume" . }}
{{- end }}

{{/*
Takes (list CONTEXT CONFIG_MAP PURPOSE). Only a pod that is to `serve` gets the sources' directories, and one that is to
`check` has a data volume of its own. That one and a sidecar start without their files, so that millrace names what is missing.
*/}}
{{- define "millrace.configVolumes" -}}
{{- $context := index . 0 }}
{{- $purpose := index . 2 }}
{{- $isOptional := or (eq $purpose "check") (eq $context.Values.mode "sidecar") -}}
- name: millrace-config
  configMap:
    name: {{ index . 1 }}
    optional: {{ $isOptional }}
{{- range include "millrace.inputs" $context | fromJson }}
{{- $volume := .volume }}
{{- if $volume.secret }}{{ $_ := set $volume.secret "optional" $isOptional }}
{{- else if ne $purpose "serve" }}{{ $volume = dict "emptyDir" dict }}
{{- end }}
- name: {{ .name }}
  {{- toYaml $volume | nindent 2 }}
{{- end }}
{{- $dataVolume := include "millrace.dataVolume" $context }}
{{- range $context.Values.extraVolumes }}
{{- if not (and (eq $purpose "check") (eq .name $dataVolume)) }}
{{ list . | toYaml }}
{{- end }}
{{- end }}
{{- if eq $purpose "check" }}
- name: {{ $dataVolume }}
  emptyDir: {}
{{- end }}
{{- end }}

{{/* The API token has a volume of its own, which only millrace's container mounts. */}}
{{- define "millrace.apiVolume" -}}
{{- if .Values.rbac.create }}
- name: millrace-api
  projected:
    sources:
      - serviceAccountToken:
          path: token
          {{- if include "millrace.isDrainedOnRemoval" . }}
          # The kubelet renews it daily, and not at all once the pod is stopping.
          expirationSeconds: {{ add 86400 (include "millrace.stopSeconds" .) .Values.shutdown.removalSeconds }}
          {{- end }}
      - configMap:
          name: kube-root-ca.crt
      - downwardAPI:
          items:
            - path: namespace
              fieldRef:
                fieldPath: metadata.namespace
{{- end }}
{{- end }}

{{- define "millrace.apiMount" -}}
{{- if .Values.rbac.create }}
- name: millrace-api
  mountPath: /var/run/secrets/kubernetes.io/serviceaccount
  readOnly: true
{{- end }}
{{- end }}

{{/* The size of the data volume, or nothing if it is not known. */}}
{{- define "millrace.volumeSize" -}}
{{- if include "millrace.isPersistent" . }}
{{- eq .Values.mode "sidecar" | ternary .Values.sidecar.dataVolumeSize .Values.persistence.size | default "" }}
{{- end }}
{{- end }}

{{/* Takes a size as Kubernetes or millrace writes it. Gives 0 for anything else, such as a variable. */}}
{{- define "millrace.bytes" -}}
{{- $text := kindIs "float64" . | ternary (toString (int64 .)) (toString .) | lower | nospace }}
{{- $bytes := regexFind `^[0-9.]+` $text | float64 }}
{{- $power := get (dict "k" 1 "m" 2 "g" 3 "t" 4 "p" 5) (regexFind "[kmgtp]" $text) | int }}
{{- range until $power }}{{ $bytes = mulf $bytes (contains "i" $text | ternary 1024 1000) }}{{ end }}
{{- int64 $bytes }}
{{- end }}

{{/* The size of each of the StatefulSet's claims, by its ordinal, as JSON. Empty for tools that do not ask the cluster. */}}
{{- define "millrace.claims" -}}
{{- $claims := dict }}
{{- $prefix := printf "millrace-data-%s-" (include "millrace.fullname" .) }}
{{- range (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "").items }}
{{- if and (regexMatch (printf "^%s[0-9]+$" (regexQuoteMeta $prefix)) .metadata.name) (not .metadata.deletionTimestamp) }}
{{- $_ := set $claims (trimPrefix $prefix .metadata.name) (dig "status" "capacity" "storage" .spec.resources.requests.storage .) }}
{{- end }}
{{- end }}
{{- toJson $claims }}
{{- end }}

{{/* The ordinals of this release's volumes that no pod uses and that may hold events, as JSON. */}}
{{- define "millrace.orphans" -}}
{{- $name := include "millrace.fullname" . }}
{{- $ordinals := list }}
{{- range .Values.persistence.orphanOrdinals }}{{ $ordinals = append $ordinals (int .) }}{{ end }}
{{- if and .Values.persistence.drainOrphans (include "millrace.isService" .) }}
{{- $notes := (lookup "v1" "ConfigMap" .Release.Namespace (print $name "-volumes")).data | default dict }}
{{- range $ordinal, $_ := include "millrace.claims" . | fromJson }}
{{- $left := get $notes (printf "millrace-data-%s-%s" $name $ordinal) | default "{}" | fromJson }}
{{- if dig "pending" true $left }}{{ $ordinals = append $ordinals (atoi $ordinal) }}{{ end }}
{{- end }}
{{- end }}
{{- $used := ternary (include "millrace.replicas" . | atoi) 0 (eq (include "millrace.isPersistent" .) "true") }}
{{- $orphans := list }}
{{- range uniq $ordinals }}{{ if ge . $used }}{{ $orphans = append $orphans . }}{{ end }}{{ end }}
{{- toJson $orphans }}
{{- end }}
