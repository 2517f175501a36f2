apiVersion: apps/v1
kind: Deployment
metadata:
  name: sample-app
  labels:
    millrace/sidecar: "true"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sample-app
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sample-app
    spec:
      serviceAccountName: millrace-sidecar
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, /app/send-events.sh]
          env:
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
      volumes:
        - name: app
          configMap: {name: sample-app}
