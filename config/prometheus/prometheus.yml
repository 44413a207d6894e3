# prometheus --config.file config/prometheus/prometheus.yml
#
# The rules take each job whose name starts with "carril" for one cluster.

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: carril
    file_sd_configs:
      - files: [targets.yml]
    # For a cluster with TLS and ACLs. The user needs Describe on the cluster.
    #scheme: https
    #tls_config:
    #  ca_file: ca.pem
    #basic_auth:
    #  username: prometheus
    #  password_file: prometheus.password

# Without an Alertmanager, alerts are shown but sent to nobody.
#alerting:
#  alertmanagers:
#    - static_configs:
#        - targets: [alertmanager:9093]
