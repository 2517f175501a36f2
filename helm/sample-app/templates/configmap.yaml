apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  {{- (.Files.Glob "send-events.sh").AsConfig | nindent 2 }}
