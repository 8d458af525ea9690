apiVersion: v1
kind: Service
metadata: { name: leaseq }
spec:
  selector: { app: leaseq }
  ports:
    - { name: leaseq, port: 7411 }
    - { name: http, port: 7412 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: leaseq }
spec:
  serviceName: leaseq
  replicas: 1
  selector: { matchLabels: { app: leaseq } }
  template:
    metadata: { labels: { app: leaseq } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: leaseq
          image: leaseq
          args: [serve, --config, /etc/leaseq/config/leaseq.toml]
          ports:
            - { name: leaseq, containerPort: 7411 }
            - { name: http, containerPort: 7412 }
          # /healthz answers all through recovery, so no startup probe is needed.
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 2 }
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/leaseq }
            - { name: config, mountPath: /etc/leaseq/config }
            - { name: tokens, mountPath: /etc/leaseq/tokens }
      volumes:
        - { name: config, configMap: { name: leaseq } }
        - { name: tokens, secret: { secretName: leaseq-tokens } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 20Gi } }
