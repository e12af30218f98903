#include "replica_contents.h"

#include <xxhash.h>

#include "replica/internal.h"

/* Long enough for followers to learn of an entry that their leader has applied. */
#define RETRY_MS 300
#define TRIES_PER_CHUNK_MAX 10

/* The keys of a partition's items or of its notes, and how far they have been read. */
struct reading {
    struct inspector *inspector;
    const Pb__Route *route;
    struct bytes next;
    struct bytes end;
};

struct chunk {
    uint64_t slot; /* 0 if it could not be read. */
    uint64_t hash;
    struct bytes end;
};

enum reading_part {
    READING_ITEMS,
    READING_NOTES,
    READING_PARTS
};

static struct reading reading_start(struct inspector *inspector, const Pb__Route *route,
                                    enum reading_part part)
{
    if (part == READING_ITEMS)
        return (struct reading){inspector, route, bytes_of_pb(route->start),
                                bytes_of_pb(route->end)};
    struct host_key first = notes_bound(route->partition, NOTES_INHERITED);
    struct host_key end = notes_bound(route->partition, NOTES_END);
    return (struct reading){inspector, route, arena_copy(&inspector->arena, HOST_KEY(first)),
                            arena_copy(&inspector->arena, HOST_KEY(end))};
}

static struct chunk read_chunk(const struct reading *reading, struct rpc_peer *peer)
{
    Pb__CopyRequest request = PB__COPY_REQUEST__INIT;
    request.group = reading->route->partition;
    request.from_key = pb_of(reading->next);
    const Pb__CopyChunk *reply = inspector_ask(reading->inspector, peer, RPC_COPY, &request.base);
    if (reply == NULL || reply->status != PB__STATUS__STATUS_OK)
        return (struct chunk){0};
    if (bytes_compare(bytes_of_pb(reply->end_key), reading->next) <= 0)
        world_fail(reading->inspector->process->world, "progress: a chunk ends where it began");
    struct chunk chunk = {reply->slot, 0, bytes_of_pb(reply->end_key)};
    chunk.hash = XXH3_64bits(chunk.end.data, chunk.end.len);
    for (size_t i = 0; i < reply->n_records; i++) {
        struct bytes record = message_pack_in(&reading->inspector->arena, &reply->records[i]->base);
        chunk.hash = XXH3_64bits_withSeed(record.data, record.len, chunk.hash);
    }
    return chunk;
}

struct replica_contents replica_contents_read(struct inspector *inspector, const Pb__Route *route,
                                              struct rpc_peer *peer)
{
    struct replica_contents contents = {0};
    for (enum reading_part part = 0; part < READING_PARTS; part++) {
        struct reading reading = reading_start(inspector, route, part);
        while (!bytes_equal(reading.next, reading.end)) {
            struct chunk chunk = read_chunk(&reading, peer);
            if (chunk.slot == 0 || (contents.slot != 0 && contents.slot != chunk.slot))
                return (struct replica_contents){0};
            contents.slot = chunk.slot;
            contents.hash = XXH3_64bits_withSeed(&chunk.hash, sizeof chunk.hash, contents.hash);
            reading.next = chunk.end;
        }
    }
    return contents;
}

/* Moves the reading on if the members' next chunks are equal. */
static struct comparison compare_next_chunk(struct reading *reading)
{
    const Pb__Route *route = reading->route;
    struct chunk first = {0};
    for (size_t i = 0; i < route->n_members; i++) {
        struct chunk chunk = read_chunk(
            reading, rpc_peer_of(reading->inspector->rpc, route->members[i]->node, RPC_LANE_BULK));
        if (i == 0)
            first = chunk;
        if (chunk.slot == 0)
            return (struct comparison){.result = COMPARED_UNREADABLE};
        if (chunk.slot != first.slot)
            return (struct comparison){.result = COMPARED_AT_NO_ONE_SLOT};
        if (chunk.hash != first.hash)
            return (struct comparison){COMPARED_DIFFERENT, first.slot};
    }
    reading->next = first.end;
    return (struct comparison){.result = COMPARED_EQUAL};
}

static struct comparison compare_next_chunk_at_one_slot(struct reading *reading)
{
    for (int tries = 1;; tries++) {
        struct comparison comparison = compare_next_chunk(reading);
        if (comparison.result != COMPARED_AT_NO_ONE_SLOT || tries == TRIES_PER_CHUNK_MAX)
            return comparison;
        world_run(reading->inspector->process->world, RETRY_MS, NULL, NULL);
    }
}

struct comparison replica_contents_compare(struct inspector *inspector, const Pb__Route *route)
{
    struct comparison comparison = {.result = COMPARED_EQUAL};
    for (enum reading_part part = 0; part < READING_PARTS; part++) {
        struct reading reading = reading_start(inspector, route, part);
        while (comparison.result == COMPARED_EQUAL && !bytes_equal(reading.next, reading.end))
            comparison = compare_next_chunk_at_one_slot(&reading);
    }
    return comparison;
}
