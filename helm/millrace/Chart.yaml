apiVersion: v2
name: millrace
description: Takes Flume-style events and writes them to HBase, as a service, a sidecar or a DaemonSet
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars are on from 1.29, and the sleep action from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [flume, hbase, logs, sidecar]
