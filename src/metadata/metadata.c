#include "stator/metadata/metadata.h"

#include <inttypes.h>

#include "internal.h"

#define SEGMENT_BYTES MIB

static void metadata_free(void *daemon)
{
    struct metadata *metadata = daemon;
    metadata_link_free(metadata->link);
    host_free(metadata->host);
    memds_free(&metadata->routes);
    fleet_free(metadata);
    arena_free(&metadata->scratch);
    free(metadata);
}

static void on_change(void *context, struct replica *replica)
{
    struct metadata *metadata = context;
    metadata->catalog = replica;
}

/* Only `stator init` gives a metadata daemon its cluster, together with its catalog. */
static void await_init(void *context, uint64_t cluster)
{
}

static int metadata_start(struct io *io, const struct settings *settings, void **out)
{
    int rc = metadata_link_check(io, settings);
    if (rc < 0)
        return rc;
    struct metadata *metadata = NEW(struct metadata);
    metadata->io = io;
    metadata->epoch = io_random_id(io);
    metadata->directory_version = io_random_id(io);
    struct host_config config = {
        .role = PB__ROLE__ROLE_METADATA,
        .settings = settings,
        .segment_bytes = MIN(SEGMENT_BYTES, settings->wal_segment_kb * KIB),
        .on_change = on_change,
        .context = metadata,
    };
    rc = host_open(io, &config, &metadata->host);
    if (rc < 0) {
        metadata_free(metadata);
        return rc;
    }
    struct rpc *rpc = metadata->rpc = host_rpc(metadata->host);
    /* Reporting to each other is also how the three learn their addresses. */
    metadata->link =
        metadata_link_new(io, rpc, settings, (struct metadata_link_hooks){.join = await_init});
    rpc_handle(rpc, RPC_INIT, catalog_serve_init, metadata);
    rpc_handle(rpc, RPC_CATALOG_READ, catalog_serve_read, metadata);
    rpc_handle(rpc, RPC_CATALOG_WRITE, catalog_serve_write, metadata);
    rpc_handle(rpc, RPC_REPORT, fleet_serve_report, metadata);
    rpc_handle(rpc, RPC_FLEET, fleet_serve_listing, metadata);
    rpc_handle(rpc, RPC_LOOKUP, lookup_serve, metadata);
    io_log(io, LOG_INFO, "metadata node %016" PRIx64 " at %s%s", rpc_self(rpc)->id,
           rpc_self(rpc)->address, metadata->catalog ? "" : " has no catalog until `stator init`");
    *out = metadata;
    return 0;
}

static void metadata_stop(void *daemon)
{
    struct metadata *metadata = daemon;
    host_stop(metadata->host);
}

const struct daemon_type metadata_daemon = {
    .name = "metadata",
    .summary = "Holds one of the catalog's three replicas in --dir, and answers lookups of routes.",
    .reader = FOR_METADATA,
    .start = metadata_start,
    .stop = metadata_stop,
    .free = metadata_free,
};
