/* Filling a hollow replica from any whole member, while it goes on voting and applying.
 *
 * A chunk replaces a range of keys with the source's state at a slot no earlier than ours. Entries
 * are absolute, so applying those in between again leaves the range as the source has it. Thus no
 * log is held back for the copy, and a crash resumes it from the last checkpoint. The data is whole
 * once every chunk is in and we have applied the highest slot that any of them saw.
 *
 * Writes to keys that are still to come are skipped. A log replica is one for which all are. */
#include "internal.h"

#define CHUNK_TIMEOUT_MS 1000
#define ERASED_PER_CHUNK_MAX 20000
#define COPIES_IN_FLIGHT_MAX 4

void copy_begin(struct replica *replica, struct bytes start, struct bytes end)
{
    struct copy *copy = &replica->copy;
    buffer_assign(&copy->next_outcome, OUTCOMES_START);
    struct host_key first_note = notes_bound(replica->id, NOTES_INHERITED);
    buffer_assign(&copy->next_note, HOST_KEY(first_note));
    buffer_assign(&copy->next_key, start);
    buffer_assign(&copy->end_key, end);
    copy->began_slot = replica->applied;
    copy->highest_slot = replica->group->epoch;
    copy->request = copy->checkpoint = 0;
    replica->paxos.hollow = replica->unsaved = true;
}

void copy_free(struct copy *copy)
{
    buffer_free(&copy->next_outcome);
    buffer_free(&copy->next_note);
    buffer_free(&copy->next_key);
    buffer_free(&copy->end_key);
}

bool copy_awaits_key(const struct replica *replica, struct bytes key)
{
    const struct copy *copy = &replica->copy;
    if (!replica->paxos.hollow)
        return false;
    if (key.data[0] == KEY_NOTE)
        return copy->next_note.len > 0 && bytes_compare(key, buffer_bytes(&copy->next_note)) >= 0;
    return bytes_within(key, buffer_bytes(&copy->next_key), buffer_bytes(&copy->end_key));
}

bool copy_is_wanted(const struct replica *replica)
{
    if (!replica->paxos.hollow || replica->group->split != NULL)
        return false;
    const Pb__Member *self = group_member_of(replica->group, replica->host->node);
    return self != NULL && !self->log_only;
}

static bool awaits_data(const struct copy *copy)
{
    return bytes_compare(buffer_bytes(&copy->next_key), buffer_bytes(&copy->end_key)) < 0;
}

static bool awaits_outcomes(const struct copy *copy)
{
    return bytes_compare(buffer_bytes(&copy->next_outcome), OUTCOMES_END) < 0;
}

/* Outcomes come first, then notes, then data. NULL once all have. */
static struct buffer *cursor_of(struct copy *copy)
{
    if (awaits_outcomes(copy))
        return &copy->next_outcome;
    if (copy->next_note.len > 0)
        return &copy->next_note;
    return awaits_data(copy) ? &copy->next_key : NULL;
}

static int replace_range(struct host *host, struct buffer *cursor, const Pb__CopyChunk *chunk)
{
    struct store_range range = {buffer_bytes(cursor), bytes_of_pb(chunk->end_key), false};
    /* If we hold far more keys here than the source does, only part of the chunk is taken. */
    size_t budget = ERASED_PER_CHUNK_MAX;
    int rc = erasure_erase_some(host, range, &budget, cursor);
    if (rc < 0)
        return rc;
    if (rc == 0)
        buffer_assign(cursor, range.end);
    struct bytes end = buffer_bytes(cursor);
    for (size_t i = 0;
         i < chunk->n_records && bytes_compare(bytes_of_pb(chunk->records[i]->key), end) < 0; i++)
        store_put(host->store, bytes_of_pb(chunk->records[i]->key),
                  bytes_of_pb(chunk->records[i]->value));
    return 0;
}

static bool is_usable(const struct copy *copy, const Pb__CopyChunk *chunk)
{
    for (size_t i = 0; awaits_outcomes(copy) && i < chunk->n_records; i++)
        if (!outcomes_is_record(bytes_of_pb(chunk->records[i]->key),
                                bytes_of_pb(chunk->records[i]->value)))
            return false;
    return chunk->status == PB__STATUS__STATUS_OK;
}

/* Or the copy of a busy group would chase its new outcomes, and might never reach the data. */
static void skip_own_outcomes(struct replica *replica)
{
    struct copy *copy = &replica->copy;
    struct host_key first = outcome_key(replica->id, copy->began_slot + 1);
    struct host_key last = outcome_key(replica->id, UINT64_MAX);
    if (bytes_within(buffer_bytes(&copy->next_outcome), HOST_KEY(first), HOST_KEY(last)))
        buffer_assign(&copy->next_outcome, HOST_KEY(last));
}

static int install(struct replica *replica, const Pb__CopyChunk *chunk)
{
    struct host *host = replica->host;
    struct copy *copy = &replica->copy;
    INVARIANT(chunk->slot >= replica->applied);
    copy->highest_slot = MAX(copy->highest_slot, chunk->slot);
    buffer_assign(&replica->summary, bytes_of_pb(chunk->summary));
    replica->unsaved = true;
    host->copy_after_ms = MAX(host->copy_after_ms, io_now_ms(host->io) - TICK_MS) +
                          protobuf_c_message_get_packed_size(&chunk->base) * 1000 /
                              (host->settings->copy_kb_per_s * KIB);
    if (!awaits_outcomes(copy)) {
        int rc = replace_range(host, cursor_of(copy), chunk);
        struct host_key notes_end = notes_bound(replica->id, NOTES_END);
        if (bytes_equal(buffer_bytes(&copy->next_note), HOST_KEY(notes_end)))
            buffer_clear(&copy->next_note);
        return rc;
    }
    for (size_t i = 0; i < chunk->n_records; i++)
        outcomes_install(host, bytes_of_pb(chunk->records[i]->key),
                         bytes_of_pb(chunk->records[i]->value));
    buffer_assign(&copy->next_outcome, bytes_of_pb(chunk->end_key));
    skip_own_outcomes(replica);
    return 0;
}

static void on_chunk(void *context, uint64_t tag, int rc, const void *reply)
{
    struct host *host = context;
    const Pb__CopyChunk *chunk = reply;
    host->copies_in_flight--;
    MAP_FOREACH (struct replica, replica, &host->replicas) {
        if (replica->copy.request != tag)
            continue;
        replica->copy.request = 0;
        replica_touch(replica);
        if (rc < 0 || !is_usable(&replica->copy, chunk)) {
            replica->copy.source++;
            replica->copy.retry_ms =
                io_now_ms(host->io) + io_jitter(host->io, 2 * (uint64_t)TICK_MS);
        } else if ((rc = install(replica, chunk)) < 0) {
            host_fail(host, "installing a copy", rc);
        }
        return;
    }
}

/* Applying waits for the chunk, so it is not asked of a member that may keep us waiting. */
static struct rpc_peer *choose_source(struct replica *replica)
{
    struct host *host = replica->host;
    const Pb__Group *group = replica->group;
    for (size_t tried = 0; tried < group->n_members; tried++, replica->copy.source++) {
        const Pb__Member *member = group->members[replica->copy.source % group->n_members];
        if (member->node == host->node || member->log_only)
            continue;
        struct rpc_peer *peer = rpc_peer_of(host->rpc, member->node, RPC_LANE_BULK);
        rpc_peer_dial(peer);
        if (rpc_peer_heard_ms(peer) != 0)
            return peer;
    }
    return NULL;
}

static void request_chunk(struct replica *replica)
{
    struct host *host = replica->host;
    struct copy *copy = &replica->copy;
    struct rpc_peer *source = choose_source(replica);
    if (source == NULL)
        return;
    Pb__CopyRequest request = PB__COPY_REQUEST__INIT;
    request.group = replica->id;
    request.from_key = pb_of(buffer_bytes(cursor_of(copy)));
    request.end_key = pb_of(buffer_bytes(&copy->end_key));
    request.slot_min = replica->applied;
    copy->request = ++host->last_tag;
    host->copies_in_flight++;
    rpc_call(source, RPC_COPY, &request.base,
             (struct rpc_completion){on_chunk, host, copy->request, CHUNK_TIMEOUT_MS});
}

void copy_advance(struct replica *replica)
{
    struct host *host = replica->host;
    struct copy *copy = &replica->copy;
    uint64_t now_ms = io_now_ms(host->io);
    if (cursor_of(copy) != NULL) {
        if (copy->request == 0 && host->copies_in_flight < COPIES_IN_FLIGHT_MAX &&
            !checkpoint_is_behind(host) && now_ms >= MAX(copy->retry_ms, host->copy_after_ms) &&
            !host_is_short_of_space(host) && !erasure_overlaps(host, replica->group))
            request_chunk(replica);
    } else if (replica->applied < copy->highest_slot) {
        return;
    } else if (copy->checkpoint == 0) {
        /* Chunks are not in the WAL. Others may rely on our data only once LMDB has it. */
        copy->checkpoint = host->checkpoint.started + 1;
        host->checkpoint.wanted = true;
    } else if (host->checkpoint.finished >= copy->checkpoint) {
        replica->paxos.hollow = false;
        replica->unsaved = true;
        io_log(host->io, LOG_INFO, "group %016" PRIx64 ": the copy is complete", replica->id);
    }
}
