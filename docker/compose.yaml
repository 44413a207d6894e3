# Three nodes, Prometheus and Grafana: docker compose -f docker/compose.yaml up
#
# Kafka clients use localhost:9092 to 9094. The console is on 9192 to 9194, Prometheus on 9090 and
# Grafana on 3000. There is no authentication, so ports are published on the loopback address only.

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

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    restart: unless-stopped
    command: --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../config/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../config/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - ./targets.yml:/etc/prometheus/targets.yml:ro
      - prometheus:/prometheus

  grafana:
    image: docker.io/grafana/grafana:12.2.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/carril.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../config/grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ../config/grafana/provider.yml:/etc/grafana/provisioning/dashboards/carril.yml:ro
      - ../config/grafana/dashboard.json:/etc/grafana/dashboards/carril.json:ro

volumes:
  prometheus:
  data-1:
  data-2:
  data-3:
