#pragma once

#include "stator/base/error.h"
#include "stator/base/map.h"
#include "stator/base/memory.h"
#include "stator/catalog/keys.h"
#include "stator/catalog/link.h"
#include "stator/replica/host.h"

struct route {
    struct map_node by_id; /* In the order of `version`. */
    RB_ENTRY(route) by_end;
    uint64_t version;
    struct arena arena;
    Pb__Route message;
};

/* Soft state, rebuilt from storage nodes' reports after a restart. */
struct routes {
    struct map by_id;
    RB_HEAD(route_tree, route) by_end;
    uint64_t version;
};

struct metadata {
    struct io *io;
    struct host *host;
    struct rpc *rpc;
    struct metadata_link *link;
    struct replica *catalog; /* NULL until `stator init`. */
    struct routes routes;
    struct map nodes;
    uint64_t epoch;
    uint64_t directory_version;
    struct arena scratch;
};

/* routes.c */
void routes_merge(struct routes *routes, uint64_t node, const Pb__ReplicaReport *report);
/* The first route that ends after `key`, and the one after a route. */
struct route *routes_from(struct routes *routes, struct bytes key);
struct route *routes_next(struct route *route);
void routes_free(struct routes *routes);

/* fleet.c */
void fleet_serve_report(void *context, const struct rpc_caller *caller, const void *message);
void fleet_serve_listing(void *context, const struct rpc_caller *caller, const void *message);
/* NULL if it has not reported. */
Pb__Node *fleet_node(struct metadata *metadata, uint64_t id);
void fleet_free(struct metadata *metadata);

/* catalog.c */
void catalog_serve_init(void *context, const struct rpc_caller *caller, const void *message);
void catalog_serve_read(void *context, const struct rpc_caller *caller, const void *message);
void catalog_serve_write(void *context, const struct rpc_caller *caller, const void *message);

/* lookup.c */
void lookup_serve(void *context, const struct rpc_caller *caller, const void *message);

static inline bool catalog_is_current(const struct metadata *metadata)
{
    return metadata->catalog != NULL && replica_is_current(metadata->catalog);
}
