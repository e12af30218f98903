/* One group's log in memory: the slots after `base_slot`, each with the ballot that first proposed
 * it. Two logs that agree on a slot's ballot agree on everything up to that slot. */
#pragma once

#include "stator/base/bytes.h"

struct paxos_entry {
    uint64_t ballot;
    uint64_t bytes_through; /* Weight of the log up to and including this entry. */
    uint64_t position;      /* For the caller: where it wrote the entry, or 0. */
    uint8_t *payload;       /* NULL once evicted; then it is read back from `position`. */
    uint32_t len;
};

/* A zeroed log is empty. */
struct paxos_log {
    uint64_t base_slot; /* Committed. Entries up to here are gone. */
    uint64_t base_ballot;
    uint64_t base_bytes;
    uint64_t last_slot;
    struct paxos_entry *ring;
    uint64_t capacity; /* A power of two. */
};

/* Copies the payload. The pointer lasts until the log next changes. */
struct paxos_entry *paxos_log_append(struct paxos_log *log, uint64_t ballot, struct bytes payload);
/* Appends an entry whose payload stays on disk. */
struct paxos_entry *paxos_log_append_evicted(struct paxos_log *log, uint64_t ballot, size_t len);
struct paxos_entry *paxos_log_at(const struct paxos_log *log, uint64_t slot);
/* For a slot from the base to the last. */
uint64_t paxos_log_ballot(const struct paxos_log *log, uint64_t slot);
bool paxos_log_has(const struct paxos_log *log, uint64_t slot, uint64_t ballot);
/* The weight of the entries in (after, through]: their payloads and a little for each. */
uint64_t paxos_log_bytes(const struct paxos_log *log, uint64_t after, uint64_t through);

void paxos_log_evict(struct paxos_log *log, uint64_t slot);
/* Drops the entries after `slot`. */
void paxos_log_truncate(struct paxos_log *log, uint64_t slot);
/* Drops the entries up to and including `slot`. */
void paxos_log_trim(struct paxos_log *log, uint64_t slot);
/* Drops every entry, frees all memory, and continues after the given slot. */
void paxos_log_restart(struct paxos_log *log, uint64_t slot, uint64_t ballot);
