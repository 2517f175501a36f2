apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
components:
  - ../sidecar
configMapGenerator:
  - name: sample-app
    files: [send-events.sh]
