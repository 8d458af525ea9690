# Make the secrets that docs/deployment.md lists, name your images, and: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [broker.yml, workers.yml]
configMapGenerator:
  - { name: leaseq, files: [leaseq.toml] }
images:
  - { name: leaseq, newTag: 0.1.1 }
