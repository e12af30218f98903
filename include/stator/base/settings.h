/* The one table of settings. It gives the flags, the config file, the environment and --help.
 * A flag wins over the environment, which wins over the file. */
#pragma once

#include <stdio.h>

#include "stator/base/arena.h"
#include "stator/base/buffer.h"

/* Which daemons read a setting. All accept every setting, so one file can serve a whole host. */
enum settings_reader {
    FOR_ROUTER = 1,
    FOR_METADATA = 2,
    FOR_STORAGE = 4,
    FOR_AUTOADMIN = 8,
    FOR_REPLICAS = FOR_METADATA | FOR_STORAGE,
    FOR_ALL = 15,
};

/* TEXT(name, readers, default, choices or NULL, help)
 * NUMBER(name, readers, default, least, most, help) */
/* clang-format off */
#define SETTINGS(TEXT, NUMBER) \
    TEXT(config, FOR_ALL, "", NULL, "File of `name = value` lines") \
    TEXT(metadata, FOR_ALL, "", NULL, "The metadata daemons, as HOST:PORT,HOST:PORT,HOST:PORT") \
    TEXT(az, FOR_ALL, "", NULL, "Availability zone of this process") \
    TEXT(listen, FOR_ALL, "127.0.0.1:0", NULL, "Address to take RPC on; port 0 picks a free one") \
    TEXT(advertise, FOR_ALL, "", NULL, "HOST:PORT at which others reach this process, if not `listen`") \
    TEXT(tls_cert, FOR_ALL, "", NULL, "PEM certificate that this process shows to other daemons; needed to listen beyond loopback") \
    TEXT(tls_key, FOR_ALL, "", NULL, "PEM private key of tls_cert") \
    TEXT(tls_ca, FOR_ALL, "", NULL, "PEM certificates of the authorities that sign for daemons, other regions' included") \
    TEXT(tls_peer_name, FOR_ALL, "peer.stator.internal", NULL, "DNS name that every daemon's certificate must bear") \
    TEXT(log_level, FOR_ALL, "info", "debug|info|warning|error", "Least severe level to log") \
    NUMBER(format_max, FOR_ALL, FORMAT_LATEST, FORMAT_FIRST, FORMAT_LATEST, "Newest data format to agree to; the last release's keeps a rollback possible") \
    TEXT(dir, FOR_REPLICAS, "", NULL, "Folder for this daemon's data") \
    TEXT(http, FOR_ROUTER, "127.0.0.1:8000", NULL, "Address to serve the DynamoDB API on without TLS; empty for none") \
    TEXT(https, FOR_ROUTER, "", NULL, "Address to serve the DynamoDB API on with TLS") \
    TEXT(https_cert, FOR_ROUTER, "", NULL, "PEM certificate for https, followed by any intermediate ones") \
    TEXT(https_key, FOR_ROUTER, "", NULL, "PEM private key of https_cert") \
    TEXT(https_ca, FOR_ROUTER, "", NULL, "PEM authorities by which the `stator` command checks an HTTPS endpoint, if not the system's") \
    TEXT(share_http_port, FOR_ROUTER, "no", "yes|no", "Let several routers serve one port") \
    TEXT(region, FOR_ALL, "us-east-1", NULL, "This cluster's region, as ARNs and its peers name it") \
    TEXT(peers, FOR_ALL, "", NULL, "Other regions' metadata daemons, as REGION=HOST:PORT,HOST:PORT REGION=...") \
    NUMBER(tombstone_s, FOR_STORAGE, 604800, 1, 31536000, "How long a global table remembers a delete, at least") \
    TEXT(access_key_id, FOR_ROUTER, "", NULL, "Root key; without one, any key is accepted") \
    TEXT(secret_access_key, FOR_ROUTER, "", NULL, "The root key's secret; not accepted as a flag") \
    TEXT(master_secret, FOR_ROUTER, "", NULL, "What other keys' secrets derive from, if not the root key's; not accepted as a flag") \
    TEXT(audit_log, FOR_ROUTER, "", NULL, "File that administrative calls are appended to, in place of the log") \
    TEXT(allow_anonymous, FOR_ROUTER, "no", "yes|no", "Without a root key, serve other hosts and web pages all the same") \
    TEXT(metrics_token, FOR_ROUTER, "", NULL, "Bearer token that Prometheus must send to /metrics; not accepted as a flag") \
    TEXT(supervisor, FOR_ROUTER, "", NULL, "Where `stator dev` takes drills; it sets this itself") \
    NUMBER(slow_request_ms, FOR_ROUTER, 1000, 1, 3600000, "A request that takes longer is logged") \
    TEXT(archive, FOR_ALL, "", NULL, "Where backups are kept: a folder that all daemons share, or s3://BUCKET/PREFIX") \
    NUMBER(archive_every_ms, FOR_AUTOADMIN, 2000, 100, 3600000, "Time between two rounds of archiving a table's changes") \
    NUMBER(archive_object_kb, FOR_STORAGE, 4096, 1, 16384, "Size at which an archive object of changes or items is cut") \
    NUMBER(archive_backlog_mb, FOR_STORAGE, 1024, 1, 1073741824, "Changes that a partition keeps for an unreachable archive before it refuses writes") \
    NUMBER(snapshot_after_kb, FOR_AUTOADMIN, 65536, 1, 1073741824, "Least volume of archived changes that calls for a new snapshot") \
    NUMBER(snapshot_gap_s, FOR_AUTOADMIN, 900, 0, 31536000, "Least time between two snapshots of a table") \
    TEXT(buckets, FOR_ALL, "", NULL, "For imports and exports: a folder whose subfolders are buckets, or `s3`") \
    TEXT(s3_endpoint, FOR_ALL, "", NULL, "URL of the S3 store") \
    TEXT(s3_region, FOR_ALL, "us-east-1", NULL, "Region that requests to S3 are signed for") \
    TEXT(s3_access_key_id, FOR_ALL, "", NULL, "Key for S3; without one, requests are not signed") \
    TEXT(s3_secret_access_key, FOR_ALL, "", NULL, "That key's secret; not accepted as a flag") \
    NUMBER(s3_part_mb, FOR_ALL, 8, 5, 5120, "Size of a large object's parts, of which it may have 10,000") \
    NUMBER(s3_timeout_s, FOR_ALL, 20, 1, 3600, "How long S3 may be silent before a request is sent again") \
    NUMBER(jobs_max, FOR_AUTOADMIN, 4, 1, 64, "Imports, exports and restores that run at once; the rest wait") \
    NUMBER(job_step_kb, FOR_AUTOADMIN, 2048, 1, 65536, "How much such a job reads at a time") \
    NUMBER(job_patience_s, FOR_AUTOADMIN, 900, 1, 604800, "How long its object store may keep failing before the job does") \
    NUMBER(job_history_s, FOR_AUTOADMIN, 7776000, 1, 315360000, "How long the record of a job that has ended is kept") \
    TEXT(limits, FOR_ALL, "aws", "aws|hardware", "Enforce DynamoDB's throughput limits, or lift them") \
    NUMBER(request_timeout_ms, FOR_ROUTER, 5000, 100, 60000, "How long a request is held and retried before it fails") \
    NUMBER(queue_wait_ms, FOR_ROUTER | FOR_STORAGE, 600, 1, 60000, "How long a request may wait for its table's turn before it is throttled; a third of this at a storage node") \
    NUMBER(table_in_flight, FOR_ROUTER, 512, 1, 1000000, "Requests and batch items of one table that a router has under way at once") \
    NUMBER(http_connections, FOR_ROUTER, 16384, 1, 1000000, "Connections that a router serves at once") \
    NUMBER(http_buffer_mb, FOR_ROUTER, 512, 32, 1048576, "Requests and unsent responses that a router holds before it refuses large bodies") \
    NUMBER(console_history_s, FOR_ROUTER, 900, 0, 3600, "How far back the console's charts go; 0 stops a router from recording them and events") \
    NUMBER(http_idle_s, FOR_ROUTER, 600, 1, 86400, "How long a connection may stay open between two requests") \
    NUMBER(http_slow_s, FOR_ROUTER, 60, 1, 3600, "How long a client may take to send a request, or to take a response") \
    NUMBER(lease_ms, FOR_REPLICAS | FOR_AUTOADMIN, 500, 100, 60000, "Length of a leader's lease; a failover takes about this long") \
    NUMBER(stale_read_ms, FOR_STORAGE, 1000, 100, 3600000, "A replica further behind than this serves no eventual reads") \
    NUMBER(disk_stall_ms, FOR_REPLICAS, 5000, 100, 600000, "A node whose sync takes longer gives up leading") \
    NUMBER(request_window_s, FOR_STORAGE, 30, 1, 3600, "How long a write's outcome is kept, so that a retry is not applied again") \
    NUMBER(token_window_s, FOR_STORAGE, 600, 1, 86400, "How long a transaction's ClientRequestToken holds") \
    NUMBER(checkpoint_kb, FOR_REPLICAS, 65536, 4, 1048576, "Size of the write buffer at which a checkpoint starts") \
    NUMBER(wal_segment_kb, FOR_REPLICAS, 8192, 16, 1048576, "Size of a WAL segment") \
    NUMBER(wal_keep_kb, FOR_REPLICAS, 524288, 0, 1073741824, "WAL kept for a lagging replica; past this it gets a copy") \
    NUMBER(copy_kb_per_s, FOR_REPLICAS, 51200, 16, 1073741824, "Rate at which a node takes in copies") \
    NUMBER(scrub_every_s, FOR_REPLICAS, 86400, 1, 31536000, "Pause between two scrubs of a partition") \
    NUMBER(scrub_kb_per_s, FOR_REPLICAS, 4096, 16, 1073741824, "Rate at which a node scrubs the partitions that it leads") \
    NUMBER(replace_after_s, FOR_AUTOADMIN | FOR_METADATA, 60, 1, 604800, "How long a member may be quiet before its data is copied to another node") \
    NUMBER(forget_after_s, FOR_AUTOADMIN, 3600, 1, 31536000, "How long a storage node that holds nothing may be down before it is forgotten") \
    NUMBER(copies_max, FOR_AUTOADMIN, 32, 1, 4096, "Copies that autoadmin lets run at once in the cluster") \
    NUMBER(node_copies_max, FOR_AUTOADMIN, 4, 1, 4096, "Copies that autoadmin lets run at once into one node") \
    NUMBER(table_read_units, FOR_ALL, 40000, 1, 1000000000, "Read units a second that one table may have under `aws` limits") \
    NUMBER(table_write_units, FOR_ALL, 40000, 1, 1000000000, "Write units a second that one table may have under `aws` limits") \
    NUMBER(account_read_units, FOR_ROUTER | FOR_AUTOADMIN, 80000, 1, 1000000000, "Read units that an account may provision under `aws` limits") \
    NUMBER(account_write_units, FOR_ROUTER | FOR_AUTOADMIN, 80000, 1, 1000000000, "Write units that an account may provision under `aws` limits") \
    NUMBER(account_tables, FOR_ROUTER | FOR_AUTOADMIN, 2500, 1, 1000000000, "Tables that an account may have under `aws` limits") \
    NUMBER(decreases_banked, FOR_AUTOADMIN, 4, 1, 1000000, "Decreases of a table's provision at the start of a UTC day, and the most banked") \
    NUMBER(decreases_per_hour, FOR_AUTOADMIN, 1, 1, 1000000, "Decreases that a table gains on each hour") \
    NUMBER(on_demand_switches, FOR_AUTOADMIN, 4, 1, 1000, "Switches to on-demand that a table may make in on_demand_window_s") \
    NUMBER(on_demand_window_s, FOR_AUTOADMIN, 86400, 1, 31536000, "How long a switch to on-demand counts against its table") \
    NUMBER(ttl_change_s, FOR_ROUTER, 3600, 0, 86400, "With limits=aws, the least time between two changes of a table's time to live") \
    NUMBER(store_size_mb, FOR_REPLICAS, 1048576, 16, 4194304, "Most that a node's LMDB file may hold; storage refuses puts `disk_reserve_mb` short of it") \
    NUMBER(disk_reserve_mb, FOR_REPLICAS, 256, 0, 1073741824, "Free space below which puts are refused; reads and deletes go on") \
    NUMBER(item_collection_mb, FOR_STORAGE, 10240, 1, 1073741824, "Largest item collection of a table that has a local index") \
    NUMBER(split_size_mb, FOR_STORAGE, 1024, 1, 1073741824, "Size past which a partition splits") \
    NUMBER(split_heat_s, FOR_STORAGE, 60, 1, 31536000, "How long a partition stays near its ceiling before it splits") \
    NUMBER(split_size_kb, FOR_STORAGE, 0, 0, 1048576, "If not 0, replaces split_size_mb, to see splits with little data") \
    TEXT(sync_indexes, FOR_ROUTER | FOR_STORAGE, "no", "yes|no", "Answer a write only once its global indexes show it") \
    NUMBER(added_lag_ms, FOR_ROUTER | FOR_STORAGE, 0, 0, 60000, "Lag to add to global indexes and eventual reads, to test code against") \
    NUMBER(feed_backlog_kb, FOR_STORAGE, 8192, 1, 1073741824, "Changes that an index may be behind a partition before writes are throttled") \
    NUMBER(index_lag_s, FOR_STORAGE, 10, 1, 86400, "How far behind an index that is out of capacity may be before writes are throttled") \
    NUMBER(stream_retention_s, FOR_ROUTER | FOR_STORAGE | FOR_AUTOADMIN, 86400, 1, 31536000, "How long a stream keeps a record") \
    NUMBER(stream_iterator_s, FOR_ROUTER, 900, 1, 86400, "How long a shard iterator lasts") \
    NUMBER(ttl_scan_s, FOR_STORAGE, 10, 1, 86400, "Seconds between two sweeps for expired items and stream records") \
    NUMBER(burst_s, FOR_ROUTER | FOR_REPLICAS, 300, 1, 86400, "Seconds of unused provisioned capacity that a table banks") \
    NUMBER(peak_settle_s, FOR_METADATA, 1800, 1, 31536000, "How long after a new peak an on-demand table may double it") \
    NUMBER(partition_read_units, FOR_STORAGE, 3000, 1, 1000000000, "Read units a second that one partition serves under `aws` limits") \
    NUMBER(partition_write_units, FOR_STORAGE, 1000, 1, 1000000000, "Write units a second that one partition serves under `aws` limits") \
    NUMBER(node_read_units, FOR_STORAGE | FOR_AUTOADMIN, 500000, 1, 1000000000, "Read units a second that one storage node serves") \
    NUMBER(node_write_units, FOR_STORAGE | FOR_AUTOADMIN, 100000, 1, 1000000000, "Write units a second that one storage node serves")
/* clang-format on */

struct settings {
#define TEXT_FIELD(name, ...) const char *name;
#define NUMBER_FIELD(name, ...) uint64_t name;
    SETTINGS(TEXT_FIELD, NUMBER_FIELD)
#undef TEXT_FIELD
#undef NUMBER_FIELD
    struct arena arena; /* Owns the texts. */
};

void settings_init(struct settings *settings);
void settings_free(struct settings *settings);

/* These return ERR_INVALID and append to `why` a sentence that says what to change. */
int settings_set(struct settings *settings, struct bytes name, const char *value,
                 struct buffer *why);
/* Like settings_set, for a value from a command line, where a secret is refused. */
int settings_set_flag(struct settings *settings, struct bytes name, const char *value,
                      struct buffer *why);
int settings_load_environment(struct settings *settings, struct buffer *why);
/* Reads the config file, the environment and `--name value` or `--name=value` flags. */
int settings_load(struct settings *settings, int count, char **flags, struct buffer *why);

void settings_print_help(FILE *out, enum settings_reader readers);

static inline bool setting_is(const char *value, const char *choice)
{
    return strcmp(value, choice) == 0;
}
