# "critical" means that clients are failing or data is at risk: wake someone. "warning" can wait for
# the morning. Each summary says what to do; docs/operations.md has the repairs in full.

groups:
  - name: carril-availability
    rules:
      - alert: CarrilNodeDown
        expr: up{job=~"carril.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} does not answer. Read the end of its log and start it again; if its
            disk is lost, start it with the same id on an empty disk. If it runs, see why the scrape
            fails on Prometheus's Targets page.

      - alert: CarrilNodeNotReady
        expr: carril_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} runs but serves no clients. Run
            `carril health --http {{ $labels.instance }}` for the reason, and check that it and the
            voters reach each other's peer ports.

      - alert: CarrilNoController
        expr: max by (job) (carril_quorum_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            No node reaches a controller, so no failed leader is replaced. Start or reconnect a
            majority of the voters, with their data. Do not wipe one, and do not restart the nodes
            that still run.

      - alert: CarrilPartitionsOffline
        expr: max by (job) (carril_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} partitions have no leader, and can be neither written nor read. Start the
            nodes that are down. Only if they are gone for good, hold an unclean election, which
            loses records: see "An offline partition" in docs/operations.md.

      - alert: CarrilPartitionsRefuseWrites
        expr: sum by (job) (carril_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} partitions have too few replicas in sync, and refuse acks=all. Start the
            nodes that are down, and look for a full disk on the others.

      - alert: CarrilPartitionsUnderReplicated
        expr: sum by (job) (carril_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} partitions have fewer copies than they should. Restart no other node. Find
            the one that is down or behind under Replication on the dashboard, and check its disk
            and network.

      - alert: CarrilControllerUnstable
        expr: max by (job) (changes(carril_quorum_term[15m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The controller keeps changing. Unless nodes are being restarted, run `carril voter list`
            and look for a voter that is short of CPU, or has a slow disk or network.

  - name: carril-nodes
    rules:
      - alert: CarrilDiskAlmostFull
        expr: carril_disk_available_bytes / carril_disk_size_bytes < 0.05
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left, and
            refuses writes once it is full. Lower retention.ms on the largest topics, or grow the
            volume; neither needs a restart. Never delete segment files by hand.

      - alert: CarrilDiskFilling
        expr: |
          carril_disk_available_bytes / carril_disk_size_bytes < 0.15
          or carril_disk_available_bytes / carril_disk_size_bytes < 0.4
            and predict_linear(carril_disk_available_bytes[1h], 12 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left. Lower the
            retention of the largest topics, grow the volume, or add a node.

      # Damage is often found at start, before the first scrape, where increase() would miss it.
      - alert: CarrilDataDamaged
        expr: |
          carril_damaged_replicas_total > 0
          unless carril_damaged_replicas_total == carril_damaged_replicas_total offset 1h
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} found damaged data within the last hour; its log names the files.
            Replicas are copied again by themselves, but a topic with only one has lost those
            records. Check or replace the disk.

      - alert: CarrilRefusesConnections
        expr: rate(carril_connections_refused_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} is turning new clients away. Find the one that leaks connections
            with `ss -tn` and cap it with max.connections.per.ip, or raise max.connections and the
            limit on open files.

      - alert: CarrilShortOfFiles
        expr: process_open_fds{job=~"carril.*"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its limit on open files.
            Raise the hard limit, which is LimitNOFILE under systemd, and restart the node.

      - alert: CarrilCertificateExpiring
        expr: carril_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The certificate of listener {{ $labels.listener }} on {{ $labels.instance }} has
            {{ $value | humanizeDuration }} left. Replace its file; the node needs no restart.

      - alert: CarrilNodeOverloaded
        expr: carril_node_imbalance_ratio > 1.5 and carril_node_write_bytes_per_second > 1e7
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} carries {{ $value | printf "%.1f" }} times its share of the
            traffic. Run `carril balance status` for why nothing moves, and `carril hot` for the
            partition or key behind it.

      - alert: CarrilCompactionBehind
        expr: carril_cleaner_waiting_partitions > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            Compaction on {{ $labels.instance }} does not keep up, so compacted topics grow. Look for
            storage errors in its log, and raise log.cleaner.io.max.bytes.per.second if it is set.

  - name: carril-consumers
    rules:
      # A group without members may be meant to rest.
      - alert: CarrilGroupBehind
        expr: max by (job, group) (carril_group_max_lag_seconds and carril_group_members > 0) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Group {{ $labels.group }} is {{ $value | humanizeDuration }} behind. Run `carril hot`: it
            names a key that is too much for one consumer, and the cure. Otherwise add consumers, or
            restart one that has stopped committing.

      - alert: CarrilGroupRebalancing
        expr: sum by (job, group) (increase(carril_group_rebalances_total[10m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Group {{ $labels.group }} keeps rebalancing. Look for a consumer that crashes, or takes
            longer than its max.poll.interval.ms over a batch.

      - alert: CarrilTransactionHung
        expr: carril_hung_transaction_partitions > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            On {{ $labels.instance }}, read_committed consumers and routes are stuck behind a
            transaction that nothing will end. Run `kafka-transactions.sh find-hanging`, then
            `kafka-transactions.sh abort`.

      - alert: CarrilRoutePaused
        expr: max by (job, route) (carril_route_paused) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Route {{ $labels.route }} copies nothing, so its consumers get nothing. Run
            `carril route describe {{ $labels.route }}` for the reason, then
            `carril route resume {{ $labels.route }}`.

      - alert: CarrilRouteBehind
        expr: sum by (job, route) (carril_route_lag_records) > 100000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Route {{ $labels.route }} is {{ $value | humanize }} records behind, and retention may
            overtake it. Run `carril route describe {{ $labels.route }}`, and check that its target's
            replicas are in sync.
