{{- if and (include "millrace.hasConfig" .) .Values.rbac.create -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "millrace.fullname" . }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  annotations:
    {{- include "millrace.keptForDraining" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "millrace.fullname" . }}]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if include "millrace.hasPods" . }}
  - apiGroups: [apps]
    resources: [{{ eq .Values.mode "service" | ternary "statefulsets" "daemonsets" }}]
    resourceNames: [{{ include "millrace.fullname" . }}]
    verbs: [get]
  {{- end }}
  {{- if include "millrace.isService" . }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "millrace.fullname" . }}-volumes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "millrace.fullname" . }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
  annotations:
    {{- include "millrace.keptForDraining" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "millrace.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "millrace.serviceAccountName" . }}
{{- end }}
