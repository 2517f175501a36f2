{{- if not (include "millrace.isTrial" .) }}
{{- $name := include "millrace.fullname" . }}
{{- range $ordinal := include "millrace.orphans" . | fromJsonArray }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-drain-{{ $ordinal }}
  labels:
    {{- include "millrace.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-failed
spec:
  # A try fails while the stopping pod still holds the directory, or when its time is up. The next one goes on from there.
  backoffLimit: 6
  activeDeadlineSeconds: 3600
  template:
    spec:
      restartPolicy: Never
      # A drain that is cut short loses nothing.
      terminationGracePeriodSeconds: 1
      {{- include "millrace.podBasics" $ | nindent 6 }}
      containers:
        {{- include "millrace.command" (list $ "drain" "--data-dir" "/var/lib/millrace" "--config" (print "/etc/millrace/" (include "millrace.configKey" $))) | nindent 8 }}
      volumes:
        {{- include "millrace.configVolumes" (list $ $name false) | nindent 8 }}
        - name: millrace-data
          persistentVolumeClaim:
            claimName: millrace-data-{{ $name }}-{{ $ordinal }}
{{- end }}
{{- end }}
