apiVersion: 1
providers:
  - { name: leaseq, type: file, options: { path: /etc/grafana/dashboards } }
