# Three nodes for clients on this machine: docker compose -f docker/compose.yaml up
#
# Kafka clients use localhost:9092 to 9094, and HTTP is on 9192 to 9194. Nodes reach each other by
# service name. There is no authentication, so ports are published on the loopback address only.

x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
  restart: unless-stopped
  # A stopping node first hands over the partitions that it leads.
  stop_grace_period: 30s

services:
  carril-1:
    <<: *node
    command: >-
      serve --node-id 1 --advertise localhost:9092 --peer-listen :9292
      --voters 1@carril-1:9292,2@carril-2:9292,3@carril-3:9292
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9192:9192"]
    volumes: ["data-1:/var/lib/carril"]

  carril-2:
    <<: *node
    command: >-
      serve --node-id 2 --advertise localhost:9093 --peer-listen :9292
      --voters 1@carril-1:9292,2@carril-2:9292,3@carril-3:9292
    ports: ["127.0.0.1:9093:9092", "127.0.0.1:9193:9192"]
    volumes: ["data-2:/var/lib/carril"]

  carril-3:
    <<: *node
    command: >-
      serve --node-id 3 --advertise localhost:9094 --peer-listen :9292
      --voters 1@carril-1:9292,2@carril-2:9292,3@carril-3:9292
    ports: ["127.0.0.1:9094:9092", "127.0.0.1:9194:9192"]
    volumes: ["data-3:/var/lib/carril"]

volumes:
  data-1:
  data-2:
  data-3:
