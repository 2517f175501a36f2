apiVersion: v2
name: sample-app
description: An application that sends events to a millrace sidecar
type: application
version: 0.1.0
dependencies:
  - name: millrace
    version: 0.1.0
    repository: file://../millrace
