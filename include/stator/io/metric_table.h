/* The one table of metrics. After a change, scripts/references updates docs/monitoring.md.
 *
 * METRIC(id, kind, daemons, name without "stator_", label names, help)
 *
 * COUNTER    only rises; its name ends in _total.
 * HISTOGRAM  of durations; its name ends in _seconds.
 * GAUGE      is made afresh by collectors at each scrape. Values with the same labels add up.
 * PEAK       is a gauge of which the largest value with the same labels is kept. */
#pragma once

/* clang-format off */
#define METRICS(METRIC) \
    METRIC(METRIC_INFO, GAUGE, FOR_ALL, "node_info", "daemon,zone,node", "Always 1; names the daemon") \
    METRIC(METRIC_START_TIME, GAUGE, FOR_ALL, "start_time_seconds", "", "When the process started") \
    METRIC(METRIC_CPU_SECONDS, COUNTER, FOR_ALL, "cpu_seconds_total", "", "Processor time of all its threads") \
    METRIC(METRIC_RESIDENT_BYTES, GAUGE, FOR_ALL, "resident_memory_bytes", "", "Memory in use, with the pages of the data file that are mapped") \
    METRIC(METRIC_LOG_LINES, COUNTER, FOR_ALL, "log_lines_total", "level", "Lines logged") \
    METRIC(METRIC_CERTIFICATE_EXPIRY, PEAK, FOR_ALL, "certificate_expiry_time_seconds", "setting", "When the certificate in use expires; the setting is tls or https") \
    METRIC(METRIC_REQUEST_SECONDS, HISTOGRAM, FOR_ROUTER, "request_duration_seconds", "operation", "Time from the arrival of a whole request to its response, errors included") \
    METRIC(METRIC_REQUEST_ERRORS, COUNTER, FOR_ROUTER, "request_errors_total", "operation,error,fault", "Error responses; the fault is the server's if the status is 5xx, and otherwise the client's") \
    METRIC(METRIC_THROTTLED, COUNTER, FOR_ROUTER, "throttled_total", "account,table,index,reason", "Requests and batch items throttled, by DynamoDB's throttling reason") \
    METRIC(METRIC_RETRIES, COUNTER, FOR_ROUTER, "retries_total", "", "Times that the router paused a request to try it again") \
    METRIC(METRIC_IN_FLIGHT, GAUGE, FOR_ROUTER, "requests_in_flight", "", "Requests and batch items under way") \
    METRIC(METRIC_WAITING, GAUGE, FOR_ROUTER | FOR_STORAGE, "requests_waiting", "", "Requests that wait for their table's turn") \
    METRIC(METRIC_CONSUMED_UNITS, COUNTER, FOR_STORAGE, "consumed_units_total", "account,table,index,kind", "Capacity units consumed here; the kind is read or write") \
    METRIC(METRIC_FEED_LAG, PEAK, FOR_STORAGE, "feed_lag_seconds", "account,table,reader", "Age of the oldest change that a global index, (stream) or (ttl) lacks") \
    METRIC(METRIC_FEED_BACKLOG, GAUGE, FOR_STORAGE, "feed_backlog_bytes", "account,table,reader", "Size of the changes that it lacks") \
    METRIC(METRIC_SPLITS, COUNTER, FOR_STORAGE, "splits_total", "", "Splits proposed") \
    METRIC(METRIC_REPLICAS, GAUGE, FOR_REPLICAS, "replicas", "", "Replicas held") \
    METRIC(METRIC_REPLICAS_LEADING, GAUGE, FOR_REPLICAS, "replicas_leading", "", "Replicas that lead their group") \
    METRIC(METRIC_REPLICAS_COPYING, GAUGE, FOR_REPLICAS, "replicas_copying", "", "Replicas that are taking a copy") \
    METRIC(METRIC_LEADERSHIPS, COUNTER, FOR_REPLICAS, "leaderships_total", "", "Times that a replica here began to lead") \
    METRIC(METRIC_DAMAGE, COUNTER, FOR_REPLICAS, "damage_found_total", "", "Bad checksums and lost scrub votes, each followed by a repair") \
    METRIC(METRIC_WAL_SYNC_SECONDS, HISTOGRAM, FOR_REPLICAS, "wal_sync_duration_seconds", "", "Time to write and sync a batch of the WAL") \
    METRIC(METRIC_WAL_BYTES, COUNTER, FOR_REPLICAS, "wal_written_bytes_total", "", "Bytes written to the WAL") \
    METRIC(METRIC_WAL_STALL, GAUGE, FOR_REPLICAS, "wal_stall_seconds", "", "How long the oldest unsynced batch has waited") \
    METRIC(METRIC_WRITE_BUFFER, GAUGE, FOR_REPLICAS, "write_buffer_bytes", "", "Writes in memory that await the next checkpoint") \
    METRIC(METRIC_OUTCOMES, GAUGE, FOR_REPLICAS, "write_outcomes", "", "Answers to recent writes, kept so that a retry is not applied again") \
    METRIC(METRIC_CHECKPOINTS, COUNTER, FOR_REPLICAS, "checkpoints_total", "", "Checkpoints finished") \
    METRIC(METRIC_DISK_FREE, GAUGE, FOR_REPLICAS, "disk_free_bytes", "", "Free space on the disk of the data folder, or below store_size_mb if that is less") \
    METRIC(METRIC_DISK_RESERVE, GAUGE, FOR_REPLICAS, "disk_reserve_bytes", "", "Free space below which a storage node refuses puts") \
    METRIC(METRIC_LOOKUPS, COUNTER, FOR_METADATA, "lookups_total", "result", "Lookups of routes, served or shed") \
    METRIC(METRIC_HEALTH, GAUGE, FOR_METADATA, "cluster_health", "", "The verdict of stator status: 0 safe, 1 degraded, 2 unavailable. From the catalog's leader.") \
    METRIC(METRIC_PARTITIONS, GAUGE, FOR_METADATA, "partitions", "state", "Partitions that are sound, degraded or unavailable. From the catalog's leader.") \
    METRIC(METRIC_NODES, GAUGE, FOR_METADATA, "nodes", "daemon,zone,state", "Daemons that are up or down. From the catalog's leader.") \
    METRIC(METRIC_AUTOADMIN_ACTIVE, GAUGE, FOR_AUTOADMIN, "autoadmin_active", "", "1 if it holds the lease; only then does it give figures of tables and quotas") \
    METRIC(METRIC_RESEATS, COUNTER, FOR_AUTOADMIN, "reseats_total", "", "Changes of a partition's members ordered, to heal, drain or balance") \
    METRIC(METRIC_TABLE_BYTES, GAUGE, FOR_AUTOADMIN, "table_size_bytes", "account,table,index", "Size of one copy, local indexes included") \
    METRIC(METRIC_TABLE_ITEMS, GAUGE, FOR_AUTOADMIN, "table_items", "account,table,index", "Items held") \
    METRIC(METRIC_PROVISIONED_UNITS, GAUGE, FOR_AUTOADMIN, "provisioned_units", "account,table,index,kind", "Capacity units a second provisioned; absent for an on-demand table") \
    METRIC(METRIC_TABLE_QUOTA_UNITS, GAUGE, FOR_AUTOADMIN, "table_quota_units", "account,table,index,kind", "Capacity units a second that one table may have; absent under hardware limits") \
    METRIC(METRIC_QUOTA_USED, GAUGE, FOR_AUTOADMIN, "account_quota_used", "account,quota", "How much of a quota is taken; the quota is a setting's name") \
    METRIC(METRIC_QUOTA_LIMIT, PEAK, FOR_ROUTER, "account_quota_limit", "account,quota", "That quota, the account's own if it has one; both are absent under hardware limits") \
    METRIC(METRIC_REPLICATION_LAG, PEAK, FOR_STORAGE, "replication_lag_seconds", "account,table,region", "Age of the oldest write that another region has yet to get") \
    METRIC(METRIC_TOMBSTONES_PURGED, COUNTER, FOR_STORAGE, "tombstones_purged_total", "account,table", "Deletes that a global table has stopped remembering") \
    METRIC(METRIC_REPLICATION_PENDING, GAUGE, FOR_STORAGE, "replication_pending_items", "account,table,region", "Items whose latest write another region has yet to get") \
    METRIC(METRIC_ARCHIVE_LAG, PEAK, FOR_AUTOADMIN, "archive_lag_seconds", "account,table", "Time since the table's latest restorable moment last advanced") \
    METRIC(METRIC_ARCHIVE_BACKLOG, GAUGE, FOR_AUTOADMIN, "archive_backlog_bytes", "account,table", "Changes that the table's partitions keep until the archive has them") \
    /* New rows go above this line. */
/* clang-format on */
