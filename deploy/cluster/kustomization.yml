# What ../kubernetes makes, with three nodes. docs/cluster.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes, nodes.yml]
patches:
  - path: statefulset.yml
  - patch: |
      - op: replace
        path: /spec/template/spec/containers/0/env/0/value
        value: leaseq://leaseq-0.leaseq-nodes,leaseq-1.leaseq-nodes,leaseq-2.leaseq-nodes
    target: { kind: Deployment, name: jobs-worker }
