/* Takes writes to whichever partitions of a table hold their keys, and keeps trying until all are
 * acknowledged. Each partition gets all that is left for its range in one message. */
#pragma once

#include "data.pb-c.h"
#include "feed.pb-c.h"
#include "stator/catalog/routes.h"

struct storage;

struct consignment {
    uint64_t account;
    const char *table_name; /* In the courier's arena. */
    uint64_t table;
    uint64_t source, through, origin; /* As in a FeedBatch. */
    struct region *region;            /* Where the table is; NULL for here. */
    /* Is out with the same source's earlier slots. Until courier_go_first, ours are tried only once
     * and do not count as delivered. */
    struct courier *ahead;
};

struct courier {
    struct map_node by_id; /* While calls are out. */
    uint64_t id;
    struct storage *storage;
    void (*on_delivered)(void *context);
    void *context;
    struct io_timer timer;

    struct arena arena; /* For the writes. It lasts until the next courier_begin. */
    struct consignment consignment;
    struct buffer writes;
    struct buffer calls;
    size_t awaited;
    size_t passed; /* Of the writes, by a courier behind that is making its calls. */
    bool out;
    bool refused; /* Some of what is out has to be sent again. */
    uint32_t failures;
    Pb__Throttle throttle; /* What holds up the writes that are out, if anything. */
};

/* What a node's couriers share. */
struct couriers {
    struct route_cache routes;
    struct map calling;
    uint64_t last_id;
};

void courier_init(struct courier *courier, struct storage *storage, void (*on_delivered)(void *),
                  void *context);
void courier_free(struct courier *courier);
void courier_begin(struct courier *courier);
void courier_add(struct courier *courier, const Pb__FeedWrite *write);
/* `on_delivered` runs later, even if there is nothing to take. */
void courier_send(struct courier *courier, const struct consignment *consignment);
/* The courier that was ahead has delivered. */
void courier_go_first(struct courier *courier);
bool courier_is_out(const struct courier *courier);
/* Whether it is throttled, or has failed for longer than a redirection takes. */
bool courier_is_stuck(const struct courier *courier);

/* Looks up the tables that a partition of `table` would send to if it led, so that it can take over
 * while metadata is down. With `forget`, drops them instead. */
void couriers_prepare(struct storage *storage, const Pb__Table *table, bool forget);
