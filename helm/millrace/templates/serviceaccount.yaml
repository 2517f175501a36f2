{{- if and (include "millrace.hasConfig" .) .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "millrace.serviceAccountName" . }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  {{- with merge (include "millrace.keptForDraining" . | fromYaml) .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
