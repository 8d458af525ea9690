# The nodes must find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata: { name: leaseq-nodes }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: leaseq }
  ports:
    - { name: leaseq, port: 7411 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: leaseq }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: leaseq } }
