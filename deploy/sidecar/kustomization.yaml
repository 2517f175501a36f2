# Adds millrace to each Deployment, StatefulSet, DaemonSet or Job with the label millrace/sidecar: "true".
# Its pods need the service account millrace-sidecar, or one that you add to the RoleBinding of that name.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - millrace.yaml
patches:
  - path: patch.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|Job
      labelSelector: millrace/sidecar=true
