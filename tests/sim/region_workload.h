/* Clients in every region write the same few items of a global table, while an owner adds its
 * replicas and its index. */
#pragma once

#include "region_history.h"
#include "region_stream.h"

#define SIM_REGIONS_MAX 3
#define GLOBAL_TABLE_NAME "global"
#define GLOBAL_TABLE "{'TableName':'" GLOBAL_TABLE_NAME "'"
#define GLOBAL_COLLECTIONS 12
#define WATCHED_KEY 1
#define WRITERS_PER_REGION 2

struct region_writer {
    struct region_workload *workload;
    struct client *client;
    size_t region;
    uint64_t first, last; /* The writes of the call that is out. */
};

struct region_watcher {
    struct region_workload *workload;
    struct client *client;
    size_t region;
    uint64_t last; /* The write that it last read, or 0. */
};

struct region_workload {
    struct process *process;
    struct region_history history;
    size_t region_count;
    bool stopped;
    size_t answered;
    struct region_writer writers[SIM_REGIONS_MAX * WRITERS_PER_REGION];
    struct region_watcher watchers[SIM_REGIONS_MAX];
    bool checks_streams;
    struct region_stream streams[SIM_REGIONS_MAX];

    struct client *owner;
    size_t owner_step;
};

/* Returns once the table serves in the first region. */
struct region_workload *region_workload_new(struct process *process, size_t region_count);
void region_workload_start(struct region_workload *workload);
/* After the faults. Returns once the writers have stopped, and every region has a whole replica. */
void region_workload_stop(struct region_workload *workload);
/* Has one region delete another's replica, which need not be reachable. */
void region_workload_remove(struct region_workload *workload, size_t asked, size_t region);
void region_workload_free(struct region_workload *workload);

/* region_watcher.c */
void region_watcher_init(struct region_watcher *watcher, struct region_workload *workload,
                         size_t region);
/* Reads on until the workload stops. */
void region_watcher_read(struct region_watcher *watcher);

/* region_audit.c. In time, the regions and their indexes must agree, on each item's last write,
 * and each region's stream must rebuild its table. */
void region_audit(struct region_workload *workload);
/* Whether the region has the table. */
bool region_has_table(struct process *process, size_t region);
