/* Reads the items and notes of a partition's replicas, chunk by chunk as a copy would. */
#pragma once

#include "inspector.h"

struct replica_contents {
    uint64_t slot; /* 0 if they could not be read at one slot. */
    uint64_t hash;
};

struct replica_contents replica_contents_read(struct inspector *inspector, const Pb__Route *route,
                                              struct rpc_peer *peer);

struct comparison {
    enum {
        COMPARED_EQUAL,
        COMPARED_DIFFERENT,
        COMPARED_AT_NO_ONE_SLOT,
        COMPARED_UNREADABLE,
    } result;
    uint64_t slot; /* At which they are different. */
};

/* Compares all the members, each chunk at a slot of its own: the scrub moves the slot on, and may
 * never pause for as long as a whole replica takes to read. */
struct comparison replica_contents_compare(struct inspector *inspector, const Pb__Route *route);
