{{/* What the chart must know of the sources: their ports, and the directories that they read. All of it is JSON. */}}

{{/* The sources as the chart writes them into millrace.yaml, before it adds to them. */}}
{{- define "millrace.givenSources" -}}
{{- if .Values.config.sources }}{{ toJson .Values.config.sources }}
{{- else if eq .Values.mode "daemonset" }}
{{- /* Its own log would feed back. */}}
{{- $notOwn := dict "type" "header_filter" "name" "own" "header" "pod" "excludeEvents" true "regex" (printf "^%s-[a-z0-9]{5}$" (include "millrace.fullname" .)) }}
{{- toJson (dict "pods" (dict "type" "taildir" "format" "cri" "filegroups" (dict "pods" `/var/log/pods/*/*/\d+\.log`) "interceptors" (list $notOwn))) }}
{{- else }}{"http":{}}
{{- end }}
{{- end }}

{{/* The sources in a configFile, as far as that can be told without millrace's own reader. */}}
{{- define "millrace.sourcesInFile" -}}
{{- $text := get .Values.files .Values.configFile.name | trimPrefix "\ufeff" }}
{{- $agent := .Values.configFile.agent | regexQuoteMeta | default `[\w-]+` }}
{{- $property := printf `(?m)^[ \t]*%s\.sources\.([\w-]+)\.(type|ports?|ack|spoolDir|command|filegroups\.[\w-]+)[ \t]*[=: \t][ \t]*([^\r\n]*)` $agent }}
{{- $sources := dict }}
{{- range regexFindAll $property $text -1 }}
{{- $parts := regexReplaceAll $property . "${1}\n${2}\n${3}" | splitList "\n" }}
{{- $key := splitList "." (index $parts 1) }}
{{- $value := trim (last $parts) }}
{{- $_ := merge $sources (dict (first $parts) (dict (first $key) (ternary (dict (last $key) $value) $value (eq (len $key) 2)))) }}
{{- end }}
{{- $sources | default (fromYaml $text).sources | default dict | toJson }}
{{- end }}

{{/* Each source with its keys in lower case, and its type as one word, such as syslogtcp, also for a class of Flume's. */}}
{{- define "millrace.sources" -}}
{{- $sources := dict }}
{{- range $name, $source := include (empty .Values.configFile.name | ternary "millrace.givenSources" "millrace.sourcesInFile") . | fromJson }}
{{- $options := dict }}
{{- range $key, $value := $source }}{{ $_ := set $options (lower $key) $value }}{{ end }}
{{- $type := $options.type | default "http" | toString | lower | splitList "." | last | trimSuffix "source" }}
{{- $_ := set $sources $name (set $options "type" ($type | replace "_" "" | replace "directory" "dir")) }}
{{- end }}
{{- toJson $sources }}
{{- end }}

{{/* A list of {source, type, name, port, protocol}. */}}
{{- define "millrace.ports" -}}
{{- $sources := include "millrace.sources" . | fromJson }}
{{- range $name, $ports := .Values.configFile.ports }}
{{- $_ := set $sources $name (dict "type" (dig $name "type" "" $sources) "ports" $ports) }}
{{- end }}
{{- $all := list }}
{{- range $name, $source := $sources }}
{{- $given := coalesce $source.ports $source.port $source.listen | default list }}
{{- $text := kindIs "slice" $given | ternary $given (list $given) | join " " | lower }}
{{- if regexMatch `\}(\s|$)` $text }}
{{- fail (printf "the source %s: the chart must know the port, so write it without a variable, or in configFile.ports" $name) }}
{{- end }}
{{- $numbers := regexFindAll `(^|[\s:])[0-9]+(\s|/|$)` (replace " " "  " $text) -1 }}
{{- if and (eq $source.type "http") (not $numbers) }}{{ $numbers = list "5140" }}{{ end }}
{{- $protocol := or (hasSuffix "udp" $source.type) (hasSuffix "/udp" $text) | ternary "UDP" "TCP" }}
{{- range $numbers }}
{{- $port := regexFind "[0-9]+" . | atoi }}
{{- $label := regexReplaceAll "[^a-z0-9]+" (lower $name) "-" | trunc 57 | trimAll "-" }}
{{- $label = gt (len $numbers) 1 | ternary (printf "%s-%d" $label $port) $label }}
{{- $all = append $all (dict "source" $name "type" $source.type "name" $label "port" $port "protocol" $protocol) }}
{{- end }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* Each directory that a source reads, up to its first wildcard, and whether the source also writes there. */}}
{{- define "millrace.directories" -}}
{{- $directories := dict }}
{{- range include "millrace.sources" . | fromJson }}
{{- $paths := list }}
{{- if and (eq .type "taildir") (kindIs "map" .filegroups) }}{{ $paths = values .filegroups }}
{{- else if eq .type "spooldir" }}{{ $paths = list (print .spooldir "/") }}
{{- else if and (eq .type "exec") (regexMatch `^(\S*/)?tail ` (toString .command)) }}
{{- $paths = regexFindAll ` /\S+` .command -1 }}
{{- end }}
{{- $writes := eq .type "spooldir" }}
{{- range $paths }}
{{- with regexFind `^(/[^/*$]+)+/` (trim (toString .)) | trimSuffix "/" }}
{{- $_ := set $directories . (or $writes (get $directories .) false) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $directories }}
{{- end }}
