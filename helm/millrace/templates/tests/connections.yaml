{{- if include "millrace.runsHooks" . }}
{{- $name := include "millrace.fullname" . -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 240
  {{- include "millrace.podBasics" . | nindent 2 }}
  {{- if include "millrace.hasPods" . }}
  initContainers:
    # A GET stores nothing and needs no token.
    - name: sources
      image: {{ .Values.tests.image | quote }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        {{- merge (deepCopy .Values.securityContext) (empty (include "millrace.isOpenShift" .) | ternary (dict "runAsUser" 65532) dict) | toYaml | nindent 8 }}
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      command:
        - sh
        - -exc
        - |
          host=${{ upper $name | replace "-" "_" }}_SERVICE_HOST
          case $host in *:*) url="http://[$host]" ;; *) url=http://$host ;; esac
          answers() { wget -qO- "$url:$1" | grep ^ready; }
          connects() { nc -w 10 "$host" "$1" </dev/null; }
          # A Service routes a moment after its pods are ready.
          soon() { for _ in $(seq 15); do "$@" && return; sleep 2; done; false; }
          {{- $sources := include "millrace.sources" . | fromJson }}
          {{- range include "millrace.ports" . | fromJsonArray }}
          {{- if and (eq .type "http") (not (or $.Values.tls.secretName $.Values.configFile.name (get $sources .source).tls)) }}
          soon answers {{ int .port }}
          {{- else if eq .protocol "TCP" }}
          soon connects {{ int .port }}
          {{- end }}
          {{- end }}
  {{- end }}
  containers:
    {{- include "millrace.command" (list . "validate" "--connect") | nindent 4 }}
  volumes:
    {{- include "millrace.configVolumes" (list . $name "check") | nindent 4 }}
{{- end }}
