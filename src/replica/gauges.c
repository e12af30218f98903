/* What a host shows at a scrape. */
#include "internal.h"
#include "stator/io/metrics.h"

void gauges_collect_host(void *context)
{
    struct host *host = context;
    struct io *io = host->io;
    double leading = 0;
    double copying = 0;
    MAP_FOREACH (const struct replica, replica, &host->replicas) {
        leading += replica->group->split == NULL && replica_state(replica).leading;
        copying += copy_is_wanted(replica);
    }
    metrics_gauge(io, METRIC_REPLICAS, NULL, (double)map_count(&host->replicas));
    metrics_gauge(io, METRIC_REPLICAS_LEADING, NULL, leading);
    metrics_gauge(io, METRIC_REPLICAS_COPYING, NULL, copying);
    metrics_gauge(io, METRIC_WRITE_BUFFER, NULL, (double)store_buffered_bytes(host->store));
    metrics_gauge(io, METRIC_OUTCOMES, NULL, (double)outcomes_count(host));
    metrics_gauge(io, METRIC_WAL_STALL, NULL, (double)wal_stalled_ms(host->wal) / 1000);
    metrics_gauge(io, METRIC_DISK_FREE, NULL, (double)host_free_bytes(host));
    metrics_gauge(io, METRIC_DISK_RESERVE, NULL, (double)(host->settings->disk_reserve_mb * MIB));
    metrics_total(io, METRIC_CHECKPOINTS, NULL, (double)host->checkpoint.finished);
}
