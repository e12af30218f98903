#include "stator/paxos/log.h"

#include "stator/base/invariant.h"
#include "stator/base/memory.h"

#define CAPACITY_MIN 4
/* So that empty entries count towards windows too. */
#define ENTRY_OVERHEAD_BYTES 32

struct paxos_entry *paxos_log_at(const struct paxos_log *log, uint64_t slot)
{
    INVARIANT(slot > log->base_slot && slot <= log->last_slot);
    return &log->ring[slot & (log->capacity - 1)];
}

uint64_t paxos_log_ballot(const struct paxos_log *log, uint64_t slot)
{
    return slot == log->base_slot ? log->base_ballot : paxos_log_at(log, slot)->ballot;
}

bool paxos_log_has(const struct paxos_log *log, uint64_t slot, uint64_t ballot)
{
    return slot >= log->base_slot && slot <= log->last_slot &&
           paxos_log_ballot(log, slot) == ballot;
}

static uint64_t bytes_through(const struct paxos_log *log, uint64_t slot)
{
    return slot <= log->base_slot ? log->base_bytes : paxos_log_at(log, slot)->bytes_through;
}

uint64_t paxos_log_bytes(const struct paxos_log *log, uint64_t after, uint64_t through)
{
    return bytes_through(log, through) - bytes_through(log, after);
}

static void resize(struct paxos_log *log, uint64_t capacity)
{
    struct paxos_entry *ring = memory_alloc(capacity * sizeof *ring);
    for (uint64_t slot = log->base_slot + 1; slot <= log->last_slot; slot++)
        ring[slot & (capacity - 1)] = *paxos_log_at(log, slot);
    free(log->ring);
    log->ring = ring;
    log->capacity = capacity;
}

struct paxos_entry *paxos_log_append_evicted(struct paxos_log *log, uint64_t ballot, size_t len)
{
    if (log->last_slot - log->base_slot == log->capacity)
        resize(log, log->capacity ? 2 * log->capacity : CAPACITY_MIN);
    uint64_t through = bytes_through(log, log->last_slot) + len + ENTRY_OVERHEAD_BYTES;
    struct paxos_entry *entry = paxos_log_at(log, ++log->last_slot);
    *entry = (struct paxos_entry){.ballot = ballot, .bytes_through = through, .len = (uint32_t)len};
    return entry;
}

struct paxos_entry *paxos_log_append(struct paxos_log *log, uint64_t ballot, struct bytes payload)
{
    struct paxos_entry *entry = paxos_log_append_evicted(log, ballot, payload.len);
    entry->payload = memory_copy(payload.data, payload.len);
    return entry;
}

void paxos_log_evict(struct paxos_log *log, uint64_t slot)
{
    struct paxos_entry *entry = paxos_log_at(log, slot);
    free(entry->payload);
    entry->payload = NULL;
}

void paxos_log_truncate(struct paxos_log *log, uint64_t slot)
{
    for (; log->last_slot > slot; log->last_slot--)
        paxos_log_evict(log, log->last_slot);
}

void paxos_log_trim(struct paxos_log *log, uint64_t slot)
{
    for (; log->base_slot < slot; log->base_slot++) {
        const struct paxos_entry *entry = paxos_log_at(log, log->base_slot + 1);
        log->base_ballot = entry->ballot;
        log->base_bytes = entry->bytes_through;
        paxos_log_evict(log, log->base_slot + 1);
    }
    /* Give back what a lagging member made us hold. */
    if (log->capacity > 1024 && log->last_slot - log->base_slot < log->capacity / 8)
        resize(log, log->capacity / 4);
}

void paxos_log_restart(struct paxos_log *log, uint64_t slot, uint64_t ballot)
{
    paxos_log_truncate(log, log->base_slot);
    free(log->ring);
    *log = (struct paxos_log){.base_slot = slot, .base_ballot = ballot, .last_slot = slot};
}
