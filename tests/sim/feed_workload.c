#include "feed_workload.h"

#include "fed_writer.h"
#include "feed_audit.h"
#include "inspector.h"
#include "stator/catalog/internal_tables.h"
#include "stator/item/key.h"
#include "stator/metadata/metadata.h"

#define WRITERS 2
#define READER_KINDS (PB__SOURCE__READER_EXPIRY + 1)

/* How many more partitions than tables there are, for the fed table and each kind of reader. */
struct cuts {
    size_t by_kind[READER_KINDS];
};

struct feed_workload {
    struct fed_table table;
    struct fed_owner owner;
    struct fed_writer *writers[WRITERS];
    struct feed_coverage *coverage;
    struct cuts cuts_at_start;
};

static struct cuts cuts_in(const Pb__FleetReply *fleet)
{
    struct cuts cuts = {0};
    for (size_t i = 0; i < fleet->n_routes; i++) {
        const Pb__Route *route = fleet->routes[i];
        struct table_name_parts name = table_name_split(route->table_name);
        struct buffer start = {0};
        key_append_boundary(&start, route->table, 0, 1);
        if (!route->retired && !route->removed && bytes_is(name.table, "fed"))
            cuts.by_kind[name.kind] +=
                !bytes_equal(bytes_of_pb(route->start), buffer_bytes(&start));
        buffer_free(&start);
    }
    return cuts;
}

/* None if the faults keep metadata from answering. */
static struct cuts count_cuts(struct process *process)
{
    const struct world *world = process->world;
    struct inspector inspector = inspector_start(process);
    Pb__FleetRequest request = PB__FLEET_REQUEST__INIT;
    const Pb__FleetReply *fleet = NULL;
    for (const struct process *daemon = world->processes; daemon->type && !fleet; daemon++)
        if (daemon->type == &metadata_daemon && daemon->running)
            fleet = inspector_ask(&inspector, inspector_peer(&inspector, daemon), RPC_FLEET,
                                  &request.base);
    struct cuts cuts = fleet ? cuts_in(fleet) : (struct cuts){0};
    inspector_free(&inspector);
    return cuts;
}

struct feed_workload *feed_workload_new(struct process *process, struct feed_coverage *coverage)
{
    struct feed_workload *workload = NEW(struct feed_workload);
    workload->table =
        (struct fed_table){.process = process, .world = process->world, .stopped = true};
    workload->coverage = coverage;
    fed_owner_create(&workload->owner, &workload->table);
    fed_writer_finish(fed_writer_start(&workload->table));
    return workload;
}

void feed_workload_start(struct feed_workload *workload)
{
    workload->cuts_at_start = count_cuts(workload->table.process);
    workload->table.stopped = false;
    fed_owner_start(&workload->owner);
    for (size_t i = 0; i < WRITERS; i++)
        workload->writers[i] = fed_writer_start(&workload->table);
}

void feed_workload_stop(struct feed_workload *workload)
{
    workload->table.stopped = true;
    struct cuts splits = count_cuts(workload->table.process);
    for (size_t kind = 0; kind < READER_KINDS; kind++)
        splits.by_kind[kind] -= MIN(splits.by_kind[kind], workload->cuts_at_start.by_kind[kind]);
    workload->coverage->table_splits += splits.by_kind[PB__SOURCE__READER__NOT_SET];
    workload->coverage->index_splits += splits.by_kind[PB__SOURCE__READER_INDEX];
    workload->coverage->stream_splits += splits.by_kind[PB__SOURCE__READER_STREAM];
    workload->coverage->backfills += workload->owner.backfills;
}

void feed_workload_settle(struct feed_workload *workload)
{
    for (size_t i = 0; i < WRITERS; i++)
        fed_writer_finish(workload->writers[i]);
    feed_audit(&workload->owner);
}

size_t feed_workload_finish(struct feed_workload *workload)
{
    struct fed_owner *owner = &workload->owner;
    feed_audit(owner);
    for (size_t i = 0; i < owner->stream_count; i++) {
        workload->coverage->expiries += owner->streams[i]->expiries;
        workload->coverage->closed_streams += owner->streams[i] != owner->definition.stream;
        stream_replay_finish(owner->streams[i]);
    }
    size_t answered = workload->table.answered;
    client_free(owner->client);
    buffer_free(&workload->table.writes);
    free(workload);
    return answered;
}

void feed_coverage_print(const struct feed_coverage *coverage)
{
    printf("feeds checked through %zu table splits, %zu index splits, %zu stream splits, "
           "%zu backfills, %zu closed streams, %zu expiries\n",
           coverage->table_splits, coverage->index_splits, coverage->stream_splits,
           coverage->backfills, coverage->closed_streams, coverage->expiries);
}
