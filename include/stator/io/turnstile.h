/* Shares a loop's turns between lanes, one lane to a table.
 *
 * In each turn a lane may start a fixed share of work, so a request in a quiet lane starts at once
 * and its answer leaves a short turn later, however much its neighbours have sent. The rest waits
 * in its own lane, for a bounded time. A lane may take only as much room as it leaves
 * free, so one that floods fills half, and the others still get in. */
#pragma once

#include "stator/base/map.h"
#include "stator/io/io.h"

/* For what belongs to no table. Its use does not make the others' shares smaller. */
#define TURNSTILE_COMMON_LANE 0

struct turnstile_lane;

/* `ticket` is what turnstile_wait returned, and is freed after the call. */
typedef void turnstile_fn(void *context, struct turnstile_lane *lane, const void *ticket);

struct turnstile_config {
    uint64_t share;      /* Of a turn, while several lanes are in use. */
    uint64_t lone_share; /* Otherwise: long turns make large batches, and delay nobody else. */
    uint64_t held_max;   /* A lane that holds this much starts nothing. */
    uint64_t wait_ms_max;
    /* Once the oldest has waited this long, most starts go to the newest, so that only some
     * requests are slow and not all. 0 for never. */
    uint64_t long_wait_ms;
    size_t count_max, bytes_max; /* Of all that waits. */
    turnstile_fn *on_turn;
    turnstile_fn *on_waited_out;
    void *context;
};

struct turnstile *turnstile_new(struct io *io, struct turnstile_config config);
/* Drops what waits, with no callback. */
void turnstile_free(struct turnstile *turnstile);
size_t turnstile_waiting(const struct turnstile *turnstile);

/* Notes an arrival. A lane lives as long as the turnstile, so keys are folded into a fixed number
 * of lanes: they must be random. */
struct turnstile_lane *turnstile_arrive(struct turnstile *turnstile, uint64_t key);
/* Whether what has just arrived may start now. If not, it waits or is refused. */
bool turnstile_is_open(const struct turnstile_lane *lane);
/* Returns a ticket of `size` bytes to fill in, which gets exactly one callback. NULL if there is
 * no room. `bytes` is all the memory that waits with it. */
void *turnstile_wait(struct turnstile_lane *lane, size_t size, size_t bytes);
/* Counts work against the lane's share of this turn. */
void turnstile_charge(struct turnstile_lane *lane, uint64_t work);

/* For work that goes on after its turn. It may all end in the same later turn, so while turns are
 * long and shared, lanes that are backed up may hold less than `held_max`. */
void turnstile_hold(struct turnstile_lane *lane, uint64_t count);
void turnstile_release(struct turnstile_lane *lane, uint64_t count);
