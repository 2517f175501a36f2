{{- if eq .Values.mode "webhook" }}
{{- $name := include "millrace.fullname" . }}
{{- $secret := (lookup "v1" "Secret" .Release.Namespace (include "millrace.webhook.secretName" .)).data | default dict }}
{{- if not .Values.webhook.secretName }}
{{- if not (hasKey $secret "ca.crt") }}
{{- $authority := genCA $name 3650 }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $own := genSignedCert $name nil (list $host) 3650 $authority }}
{{- $secret = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- toYaml $secret | nindent 2 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}.{{ .Release.Namespace }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  annotations:
    {{- toYaml .Values.webhook.annotations | nindent 4 }}
webhooks:
  - name: pods.webhook.millrace
    {{- include "millrace.webhook.basics" (list . "pods" (get $secret "ca.crt")) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # The API server decides this by itself, so other pods never depend on the webhook.
    matchConditions:
      - name: asks-for-a-sidecar
        expression: object.metadata.?annotations[?'millrace/sidecar'].orValue('false').trim().lowerAscii() != 'false'
    # A pod without its sidecar would lose its events.
    failurePolicy: Fail
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}.{{ .Release.Namespace }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  annotations:
    {{- toYaml .Values.webhook.annotations | nindent 4 }}
webhooks:
  - name: configmaps.webhook.millrace
    {{- include "millrace.webhook.basics" (list . "configmaps" (get $secret "ca.crt")) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: configures-millrace
        expression: >-
          object.?data[?'millrace.yaml'].hasValue() || object.metadata.?annotations[?'millrace/config-file'].hasValue()
    # Pods refuse an invalid configuration too, and a correction must always get through.
    failurePolicy: Ignore
{{- end }}
