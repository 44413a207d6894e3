# Goes into /etc/grafana/provisioning/dashboards, and dashboard.json into the folder below.
apiVersion: 1
providers:
  - name: Carril
    type: file
    options:
      path: /etc/grafana/dashboards
