# Goes into /etc/grafana/provisioning/datasources. The address is that in docker/compose.yaml.
apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      # The scrape interval, from which Grafana derives the window of each rate.
      timeInterval: 15s
