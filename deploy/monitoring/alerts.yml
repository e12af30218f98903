# Prometheus alert rules for Stator. tests/monitoring/alerts_test.yml fires each of them.
groups:
  - name: stator-safety
    rules:
      - alert: StatorPartitionUnavailable
        # Not a count of partitions: one whose replicas are all down may not be listed.
        expr: max by (job) (stator_cluster_health) == 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            Some partitions cannot take writes. Bring their nodes back with their data;
            `stator status` lists them.

      - alert: StatorDegraded
        expr: max by (job) (stator_cluster_health) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The cluster has had less to spare than it should for ten minutes. `stator status` says
            why.

      - alert: StatorNoCatalogLeader
        expr: absent(stator_cluster_health)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            No leader of the catalog can be scraped. Check the routers, then the metadata daemons
            with `stator metadata`.

      - alert: StatorStorageNodeDown
        expr: max by (job, zone) (stator_nodes{daemon="storage", state="down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} storage nodes are down in zone {{ $labels.zone }}. Restart or replace them.

      - alert: StatorDamageFound
        expr: increase(stator_damage_found_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} found damaged data, and repairs it from another replica. Check
            its disk and memory.

      - alert: StatorDiskFilling
        expr: |
          stator_disk_free_bytes < 4 * stator_disk_reserve_bytes
          or predict_linear(stator_disk_free_bytes[1h], 4 * 3600) < stator_disk_reserve_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The disk of {{ $labels.instance }} is near its reserve, or will be within four hours.
            Enlarge it, raise store_size_mb if that is the limit, or add a node to its zone.

      - alert: StatorDiskFull
        expr: stator_disk_free_bytes < stator_disk_reserve_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} is down to its disk reserve. Enlarge the disk, raise
            store_size_mb if that is the limit, or delete data.

      - alert: StatorSlowDisk
        expr: |
          histogram_quantile(0.99, rate(stator_wal_sync_duration_seconds_bucket[5m])) > 0.1
          or stator_wal_stall_seconds > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Syncs on {{ $labels.instance }} are slow or stalled. Check its disk.

      - alert: StatorRestarting
        expr: changes(stator_start_time_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} keeps restarting. Read the end of its log.

      - alert: StatorCertificateExpiring
        expr: stator_certificate_expiry_time_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.setting }} certificate of {{ $labels.instance }} has under 14 days left.
            Renew it.

      - alert: StatorArchiveLag
        expr: max by (job, account, table) (stator_archive_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The last {{ $value | humanizeDuration }} of {{ $labels.table }} cannot be restored.
            Check the archive's store; `stator status` says what is failing.

  - name: stator-clients
    rules:
      - alert: StatorServerErrors
        expr: |
          sum by (job) (rate(stator_request_errors_total{fault="server"}[5m]))
            / sum by (job) (rate(stator_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of requests fail with a server error. The routers'
            logs say why.

      - alert: StatorSlowRequests
        expr: |
          histogram_quantile(0.99, sum by (job, operation, le) (
            rate(stator_request_duration_seconds_bucket{operation=~"(Get|Put|Update|Delete)Item"}[5m])
          )) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            One {{ $labels.operation }} in a hundred takes over 100 ms. Look for a busy node or a
            slow disk.

      - alert: StatorThrottling
        expr: sum by (job, account, table, index, reason) (rate(stator_throttled_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.table }} is being throttled: {{ $labels.reason }}.

      - alert: StatorFeedLag
        expr: max by (job, account, table, reader) (stator_feed_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.reader }} is over 30 s behind {{ $labels.table }}. If it is an index, check
            its write capacity.

      - alert: StatorReplicationLag
        expr: max by (job, account, table, region) (stator_replication_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.region }} is over a minute behind on {{ $labels.table }}. Check that region,
            and the network to it.

  - name: stator-headroom
    rules:
      - alert: StatorAccountQuotaHeadroom
        expr: |
          max by (job, account, quota) (stator_account_quota_used)
            / max by (job, account, quota) (stator_account_quota_limit) >= 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Account {{ $labels.account }} has used {{ $value | humanizePercentage }} of {{
            $labels.quota }}. Raise that setting, or the account's own quota.

      - alert: StatorTableQuotaHeadroom
        expr: |
          max by (job, account, table, index, kind) (stator_provisioned_units or
            sum by (job, account, table, index, kind) (rate(stator_consumed_units_total[5m])))
            / max by (job, account, table, index, kind) (stator_table_quota_units) >= 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.table }} is provisioned for, or uses, {{ $value | humanizePercentage }} of
            its quota. Raise table_{{ $labels.kind }}_units.

      - alert: StatorCapacityHeadroom
        expr: |
          sum by (job, account, table, index, kind) (rate(stator_consumed_units_total[5m]))
            / max by (job, account, table, index, kind) (stator_provisioned_units) >= 0.7
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.table }} uses {{ $value | humanizePercentage }} of its provisioned {{
            $labels.kind }} capacity. Raise it with UpdateTable.
