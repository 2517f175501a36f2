apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
      app.kubernetes.io/name: sample-app
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
        app.kubernetes.io/name: sample-app
    spec:
      serviceAccountName: {{ include "millrace.serviceAccountName" .Subcharts.millrace }}
      initContainers:
        {{- include "millrace.sidecar" .Subcharts.millrace | nindent 8 }}
      containers:
        - name: app
          image: {{ .Values.image | quote }}
          command: [sh, /app/send-events.sh]
          env:
            - name: PAUSE
              value: {{ .Values.pause | quote }}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          securityContext:
            runAsUser: 1000
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: app, mountPath: /app}
            {{- include "millrace.sharedMounts" .Subcharts.millrace | nindent 12 }}
      volumes:
        {{- include "millrace.volumes" .Subcharts.millrace | nindent 8 }}
        - name: app
          configMap: {name: {{ .Release.Name }}}
