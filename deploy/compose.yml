# A broker with its monitoring, for one machine: docker compose -f deploy/compose.yml up
# Nothing here asks for a password, so every port is published on loopback only.
name: leaseq

services:
  leaseq:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [serve, --config, /etc/leaseq/leaseq.toml, --allow-anonymous]
    ports: ["127.0.0.1:7411:7411", "127.0.0.1:7412:7412"]
    volumes: ["leaseq:/var/lib/leaseq", "./leaseq.toml:/etc/leaseq/leaseq.toml:ro"]
    healthcheck: { test: [CMD, leaseq, queue, list], interval: 10s }
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["prometheus:/prometheus", "./prometheus:/etc/prometheus:ro"]
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment: { GF_AUTH_ANONYMOUS_ENABLED: "true" }
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/leaseq.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/leaseq.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/leaseq.json:ro
    restart: unless-stopped

volumes:
  leaseq:
  prometheus:
