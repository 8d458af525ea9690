global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs: [{ targets: ["alertmanager:9093"] }]

scrape_configs:
  # The alerts look for this name.
  - job_name: leaseq
    static_configs: [{ targets: ["leaseq:7412"] }]
    # For a broker with tokens, give the secret of one that has `observe = "*"`:
    # authorization: { credentials_file: /etc/prometheus/leaseq-token }
