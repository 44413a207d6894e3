# For `promtool test rules`. Each check lists every alert that fires at that time.
rule_files: [../../config/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a node that stays down, but not a restart or another job
    interval: 1m
    input_series:
      - {series: 'up{job="carril", instance="a"}', values: 1 0 0 0}
      - {series: 'up{job="carril", instance="b"}', values: 1 1 0 1}
      - {series: 'up{job="other", instance="c"}', values: 0 0 0 0}
    promql_expr_test:
      - &firing
        expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilNodeDown", job="carril", instance="a"}'}

  - name: a node that stays unready
    interval: 1m
    input_series:
      - {series: 'carril_ready{instance="a"}', values: 0x6}
      - {series: 'carril_ready{instance="b"}', values: 0x3 1x3}
    promql_expr_test:
      - <<: *firing
        eval_time: 4m
        exp_samples: []
      - <<: *firing
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilNodeNotReady", instance="a"}'}

  - name: a cluster without a controller, but not one node that is cut off
    interval: 1m
    input_series:
      - {series: 'carril_quorum_has_leader{job="carril", instance="a"}', values: 0x2}
      - {series: 'carril_quorum_has_leader{job="carril", instance="b"}', values: 0x2}
      - {series: 'carril_quorum_has_leader{job="carril-2", instance="c"}', values: 0x2}
      - {series: 'carril_quorum_has_leader{job="carril-2", instance="d"}', values: 1x2}
    promql_expr_test:
      - <<: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilNoController", job="carril"}'}

  - name: partitions in trouble alert once for the cluster, the worst first
    interval: 1m
    input_series:
      - {series: 'carril_offline_partitions{instance="a"}', values: 0 2x11}
      - {series: 'carril_offline_partitions{instance="b"}', values: 0 1x11}
      - {series: 'carril_under_min_isr_partitions{instance="a"}', values: 0 2x11}
      - {series: 'carril_under_min_isr_partitions{instance="b"}', values: 0 1x11}
      - {series: 'carril_under_replicated_partitions{instance="a"}', values: 0 2x11}
      - {series: 'carril_under_replicated_partitions{instance="b"}', values: 0 1x11}
    promql_expr_test:
      - <<: *firing
        eval_time: 1m
        exp_samples: []
      - <<: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilPartitionsOffline"}'}
          - {value: 1, labels: '{alertname="CarrilPartitionsRefuseWrites"}'}
      - <<: *firing
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilPartitionsOffline"}'}
          - {value: 1, labels: '{alertname="CarrilPartitionsRefuseWrites"}'}
          - {value: 1, labels: '{alertname="CarrilPartitionsUnderReplicated"}'}

  - name: many elections, but not one that skips terms
    interval: 1m
    input_series:
      - {series: 'carril_quorum_term{job="carril", instance="a"}', values: 1+1x15}
      - {series: 'carril_quorum_term{job="carril-2", instance="b"}', values: 1x5 40x10}
    promql_expr_test:
      - <<: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilControllerUnstable", job="carril"}'}

  - name: a disk that is full or will be, but not one that holds steady
    interval: 1m
    input_series:
      - {series: 'carril_disk_size_bytes{instance="a"}', values: 1000x40}
      - {series: 'carril_disk_size_bytes{instance="b"}', values: 1000x40}
      - {series: 'carril_disk_size_bytes{instance="c"}', values: 1000x40}
      - {series: 'carril_disk_available_bytes{instance="a"}', values: 40x40}
      - {series: 'carril_disk_available_bytes{instance="b"}', values: 390-1x40}
      - {series: 'carril_disk_available_bytes{instance="c"}', values: 300x40}
    promql_expr_test:
      - <<: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilDiskAlmostFull", instance="a"}'}
      - <<: *firing
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilDiskAlmostFull", instance="a"}'}
          - {value: 1, labels: '{alertname="CarrilDiskFilling", instance="a"}'}
          - {value: 1, labels: '{alertname="CarrilDiskFilling", instance="b"}'}

  - name: damage from before the first scrape alerts for an hour, and new damage again
    interval: 1m
    input_series:
      - {series: 'carril_damaged_replicas_total{instance="a"}', values: 1x70 2x5}
      - {series: 'carril_damaged_replicas_total{instance="b"}', values: 0x76}
    promql_expr_test:
      - <<: *firing
        eval_time: 0m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilDataDamaged", instance="a"}'}
      - <<: *firing
        eval_time: 65m
        exp_samples: []
      - <<: *firing
        eval_time: 72m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilDataDamaged", instance="a"}'}

  - name: connections that keep being refused, but not one burst
    interval: 1m
    input_series:
      - {series: 'carril_connections_refused_total{instance="a"}', values: 0+5x8}
      - {series: 'carril_connections_refused_total{instance="b"}', values: 0 500x7}
    promql_expr_test:
      - <<: *firing
        eval_time: 7m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilRefusesConnections", instance="a"}'}

  - name: few descriptors left in a node, but not in another program
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="carril", instance="a"}', values: 90x6}
      - {series: 'process_max_fds{job="carril", instance="a"}', values: 100x6}
      - {series: 'process_open_fds{job="carril", instance="b"}', values: 50x6}
      - {series: 'process_max_fds{job="carril", instance="b"}', values: 100x6}
      - {series: 'process_open_fds{job="other", instance="c"}', values: 90x6}
      - {series: 'process_max_fds{job="other", instance="c"}', values: 100x6}
    promql_expr_test:
      - <<: *firing
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilShortOfFiles", job="carril", instance="a"}'}

  - name: a certificate with a day left, but not one with a month
    interval: 1m
    input_series:
      - {series: 'carril_tls_certificate_expiry_timestamp_seconds{instance="a"}', values: 86400x6}
      - {series: 'carril_tls_certificate_expiry_timestamp_seconds{instance="b"}', values: 2592000x6}
    promql_expr_test:
      - <<: *firing
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilCertificateExpiring", instance="a"}'}

  - name: imbalance under load, but not in a quiet cluster
    interval: 1m
    input_series:
      - {series: 'carril_node_imbalance_ratio{instance="a"}', values: 2x16}
      - {series: 'carril_node_write_bytes_per_second{instance="a"}', values: 50000000x16}
      - {series: 'carril_node_imbalance_ratio{instance="b"}', values: 3x16}
      - {series: 'carril_node_write_bytes_per_second{instance="b"}', values: 1000x16}
    promql_expr_test:
      - <<: *firing
        eval_time: 16m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilNodeOverloaded", instance="a"}'}

  - name: compaction that never catches up
    interval: 1m
    input_series:
      - {series: 'carril_cleaner_waiting_partitions{instance="a"}', values: 3x61}
      - {series: 'carril_cleaner_waiting_partitions{instance="b"}', values: 3x30 0 3x30}
    promql_expr_test:
      - <<: *firing
        eval_time: 61m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilCompactionBehind", instance="a"}'}

  - name: a group that is behind, also across a change of coordinator, but not one at rest
    interval: 1m
    input_series:
      - {series: 'carril_group_max_lag_seconds{group="slow", instance="a"}', values: 400x5 stale}
      - {series: 'carril_group_members{group="slow", instance="a"}', values: 2x5 stale}
      - {series: 'carril_group_max_lag_seconds{group="slow", instance="b"}', values: _x6 400x5}
      - {series: 'carril_group_members{group="slow", instance="b"}', values: _x6 2x5}
      - {series: 'carril_group_max_lag_seconds{group="resting", instance="a"}', values: 400x11}
      - {series: 'carril_group_members{group="resting", instance="a"}', values: 0x11}
    promql_expr_test:
      - <<: *firing
        eval_time: 11m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilGroupBehind", group="slow"}'}

  - name: a group that keeps rebalancing, but not one that was redeployed
    interval: 1m
    input_series:
      - {series: 'carril_group_rebalances_total{group="flapping"}', values: 0+3x22}
      - {series: 'carril_group_rebalances_total{group="redeployed"}', values: 0+10x3 30x18}
    promql_expr_test:
      - <<: *firing
        eval_time: 22m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilGroupRebalancing", group="flapping"}'}

  - name: a hung transaction
    interval: 1m
    input_series:
      - {series: 'carril_hung_transaction_partitions{instance="a"}', values: 1x2}
      - {series: 'carril_hung_transaction_partitions{instance="b"}', values: 0x2}
    promql_expr_test:
      - <<: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilTransactionHung", instance="a"}'}

  - name: a route that is paused, and one whose lag adds up over the nodes
    interval: 1m
    input_series:
      - {series: 'carril_route_paused{route="stuck"}', values: 1x11}
      - {series: 'carril_route_paused{route="slow"}', values: 0x11}
      - {series: 'carril_route_lag_records{route="stuck"}', values: 10x11}
      - {series: 'carril_route_lag_records{route="slow", instance="a"}', values: 60000x11}
      - {series: 'carril_route_lag_records{route="slow", instance="b"}', values: 60000x11}
    promql_expr_test:
      - <<: *firing
        eval_time: 11m
        exp_samples:
          - {value: 1, labels: '{alertname="CarrilRoutePaused", route="stuck"}'}
          - {value: 1, labels: '{alertname="CarrilRouteBehind", route="slow"}'}
