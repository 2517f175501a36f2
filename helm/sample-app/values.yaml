image: busybox:1.37
# Seconds between requests.
pause: 1

# The values of the millrace chart. Add config.sinks to write to HBase.
millrace:
  mode: sidecar
  config:
    sources:
      http:
        interceptors:
          - type: timestamp
