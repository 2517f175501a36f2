# Generated from helm/millrace by scripts/render-manifests.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: millrace
          restartPolicy: Always
          image: millrace:0.1.0
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - name: MILLRACE_LISTEN
              value: 127.0.0.1
            - name: MILLRACE_METRICS_LISTEN
              value: "0.0.0.0:5141"
            - name: MILLRACE_LOG_FORMAT
              value: json
            - name: MILLRACE_WAIT_FOR_CONFIG
              value: "true"
            - name: MILLRACE_CONFIG_MAP
              value: "millrace-sidecar"
            - name: MILLRACE_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: MILLRACE_POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: MILLRACE_POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
            - name: MILLRACE_CONFIG
              value: /etc/millrace/millrace.yaml
            - name: MILLRACE_TEMPORARY_DISK
              value: "true"
          ports:
            - name: millrace-stats
              containerPort: 5141
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: 5141
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: 5141
            periodSeconds: 5
            timeoutSeconds: 5
          startupProbe:
            failureThreshold: 300
            httpGet:
              path: /readyz
              port: 5141
            periodSeconds: 1
            timeoutSeconds: 5
          volumeMounts:
            - name: millrace-config
              mountPath: /etc/millrace
              readOnly: true
            - name: millrace-data
              mountPath: /var/lib/millrace
            - name: millrace-api
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
      volumes:
        - name: millrace-config
          configMap:
            name: millrace-sidecar
            optional: true
        - name: millrace-data
          emptyDir: {}
        - name: millrace-api
          projected:
            sources:
              - serviceAccountToken:
                  path: token
              - configMap:
                  name: kube-root-ca.crt
              - downwardAPI:
                  items:
                    - path: namespace
                      fieldRef:
                        fieldPath: metadata.namespace
