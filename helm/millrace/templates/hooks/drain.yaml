{{- /* For a volume whose pod did not get to deliver it. */}}
{{- if and (include "millrace.isService" .) (not (include "millrace.isTrial" .)) }}
{{- $name := include "millrace.fullname" . }}
{{- range $ordinal := include "millrace.orphans" . | fromJsonArray }}
{{- $command := list $ "drain" "--data-dir" "/var/lib/millrace" }}
{{- if $.Values.rbac.create }}
{{- $command = concat $command (list "--stateful-set" $name "--volume-of" (printf "%s-%v" $name $ordinal)) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-drain-{{ $ordinal }}
  labels:
    {{- include "millrace.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 6
  activeDeadlineSeconds: {{ max $.Values.shutdown.removalSeconds 3600 }}
  # What a finished Job says of a volume is soon out of date.
  ttlSecondsAfterFinished: 10
  template:
    metadata:
      labels:
        {{- include "millrace.releaseLabels" $ | nindent 8 }}
        app.kubernetes.io/component: drain
    spec:
      serviceAccountName: {{ include "millrace.serviceAccountName" $ }}
      restartPolicy: Never
      # A drain that is cut short loses nothing.
      terminationGracePeriodSeconds: 1
      {{- include "millrace.podBasics" $ | nindent 6 }}
      containers:
        {{- include "millrace.command" $command | nindent 8 }}
            {{- include "millrace.apiMount" $ | trim | nindent 12 }}
      volumes:
        {{- include "millrace.configVolumes" (list $ $name "drain") | nindent 8 }}
        {{- include "millrace.apiVolume" $ | trim | nindent 8 }}
        - name: millrace-data
          persistentVolumeClaim:
            claimName: millrace-data-{{ $name }}-{{ $ordinal }}
{{- end }}
{{- end }}
