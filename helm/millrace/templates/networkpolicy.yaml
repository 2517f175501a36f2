{{- if and (include "millrace.hasPods" .) .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "millrace.fullname" . }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "millrace.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* A rule with no ports would open all of them. */}}
    {{- if include "millrace.ports" . | fromJsonArray }}
    - ports:
        {{- range include "millrace.ports" . | fromJsonArray }}
        - port: {{ int .port }}
          protocol: {{ .protocol }}
        {{- end }}
      # The last peer is `helm test`. It also keeps the list from being empty, which would admit everybody.
      from:
        {{- with .Values.networkPolicy.ingestFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        - podSelector:
            matchLabels:
              {{- include "millrace.releaseLabels" . | nindent 14 }}
              app.kubernetes.io/component: test
    {{- end }}
    - ports:
        - port: {{ int .Values.monitoring.port }}
      {{- with .Values.networkPolicy.metricsFrom }}
      # The last peer is the hook that asks for the backlog before an upgrade.
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels:
              {{- include "millrace.releaseLabels" $ | nindent 14 }}
              app.kubernetes.io/component: validate
      {{- end }}
{{- end }}
