apiVersion: apps/v1
kind: StatefulSet
metadata: { name: leaseq }
spec:
  serviceName: leaseq-nodes
  replicas: 3
  # No node is ready until a majority runs.
  podManagementPolicy: Parallel
  template:
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: { matchLabels: { app: leaseq } }
      containers:
        - name: leaseq
          env:
            - name: LEASEQ_NODE_ID
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
            - name: LEASEQ_PEERS
              value: 0=leaseq-0.leaseq-nodes:7411,1=leaseq-1.leaseq-nodes:7411,2=leaseq-2.leaseq-nodes:7411
            - { name: LEASEQ_CLUSTER_SECRET_FILE, value: /etc/leaseq/cluster/secret }
          volumeMounts:
            - { name: cluster, mountPath: /etc/leaseq/cluster }
      volumes:
        - { name: cluster, secret: { secretName: leaseq-cluster } }
