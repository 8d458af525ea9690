# Three nodes on one machine, to try failover: docker compose -f deploy/cluster/compose.yml up
# Clients use leaseq://127.0.0.1:7421,127.0.0.1:7422,127.0.0.1:7423. Nothing here asks for a
# password, so every port is published on loopback only.
name: leaseq-cluster

x-node: &node
  build: { context: ../.., dockerfile: deploy/Dockerfile }
  command: [serve, --config, /etc/leaseq/leaseq.toml, --allow-anonymous]
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 30s
  restart: unless-stopped

x-peers: &peers 1=node-1:7411,2=node-2:7411,3=node-3:7411

services:
  node-1:
    <<: *node
    environment: { LEASEQ_NODE_ID: "1", LEASEQ_PEERS: *peers }
    ports: ["127.0.0.1:7421:7411", "127.0.0.1:7431:7412"]
    volumes: ["node-1:/var/lib/leaseq", "../leaseq.toml:/etc/leaseq/leaseq.toml:ro"]
  node-2:
    <<: *node
    environment: { LEASEQ_NODE_ID: "2", LEASEQ_PEERS: *peers }
    ports: ["127.0.0.1:7422:7411", "127.0.0.1:7432:7412"]
    volumes: ["node-2:/var/lib/leaseq", "../leaseq.toml:/etc/leaseq/leaseq.toml:ro"]
  node-3:
    <<: *node
    environment: { LEASEQ_NODE_ID: "3", LEASEQ_PEERS: *peers }
    ports: ["127.0.0.1:7423:7411", "127.0.0.1:7433:7412"]
    volumes: ["node-3:/var/lib/leaseq", "../leaseq.toml:/etc/leaseq/leaseq.toml:ro"]

volumes:
  node-1:
  node-2:
  node-3:
