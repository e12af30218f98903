#include "stator/io/turnstile.h"

#include <stdalign.h>

#include "stator/base/memory.h"

#define LANES_MAX 65536
/* How long shares stay small after two lanes have met. */
#define SHARED_MS 2000
#define LONG_TURN_MS 3
#define WINDOW_MIN 32
/* Of this many that start from a long queue, one is the oldest. */
#define STARTS_PER_OLDEST 3

struct waiter {
    TAILQ_ENTRY(waiter) link;
    uint64_t since_ms;
    size_t bytes;
    alignas(max_align_t) uint8_t ticket[];
};

struct turnstile_lane {
    struct map_node by_number;
    uint64_t number;
    struct turnstile *turnstile;
    TAILQ_ENTRY(turnstile_lane) link;
    TAILQ_HEAD(waiters, waiter) waiters;
    size_t count, bytes;
    uint64_t turn, work; /* What it did in the last turn in which it did anything. */
    uint64_t held, window;
    uint64_t long_queue_starts;
};

struct turnstile {
    struct io *io;
    struct turnstile_config config;
    struct map lanes;
    TAILQ_HEAD(, turnstile_lane) backed_up;
    size_t count, bytes;
    struct turnstile_lane *last_lane;
    uint64_t shared_until_ms;
    uint64_t share;
    struct io_timer timer;
    uint64_t yielded_turn, yielded_ms;
};

static bool is_held_up(const struct turnstile_lane *lane)
{
    return lane->held >= lane->window;
}

static bool may_start(const struct turnstile_lane *lane)
{
    const struct turnstile *turnstile = lane->turnstile;
    return !is_held_up(lane) &&
           (lane->turn != io_turn(turnstile->io) || lane->work < turnstile->share);
}

static uint64_t first_deadline_ms(const struct turnstile_lane *lane)
{
    return TAILQ_FIRST(&lane->waiters)->since_ms + lane->turnstile->config.wait_ms_max;
}

static struct waiter *next_to_start(struct turnstile_lane *lane, uint64_t now_ms)
{
    struct waiter *oldest = TAILQ_FIRST(&lane->waiters);
    uint64_t long_wait_ms = lane->turnstile->config.long_wait_ms;
    bool is_long = long_wait_ms != 0 && now_ms - oldest->since_ms >= long_wait_ms;
    return is_long && ++lane->long_queue_starts % STARTS_PER_OLDEST != 0
               ? TAILQ_LAST(&lane->waiters, waiters)
               : oldest;
}

static void serve_lane(struct turnstile_lane *lane, uint64_t now_ms)
{
    struct turnstile *turnstile = lane->turnstile;
    const struct turnstile_config *config = &turnstile->config;
    while (lane->count > 0) {
        bool waited_out = now_ms >= first_deadline_ms(lane);
        if (!waited_out && !may_start(lane))
            return;
        struct waiter *waiter =
            waited_out ? TAILQ_FIRST(&lane->waiters) : next_to_start(lane, now_ms);
        TAILQ_REMOVE(&lane->waiters, waiter, link);
        if (--lane->count == 0)
            TAILQ_REMOVE(&turnstile->backed_up, lane, link);
        lane->bytes -= waiter->bytes;
        turnstile->count--;
        turnstile->bytes -= waiter->bytes;
        (waited_out ? config->on_waited_out : config->on_turn)(config->context, lane,
                                                               waiter->ticket);
        free(waiter);
    }
}

/* Halves after a long turn, and otherwise grows by one a millisecond. */
static void fit_window(struct turnstile_lane *lane, uint64_t turn_ms)
{
    uint64_t held_max = lane->turnstile->config.held_max;
    uint64_t window = turn_ms >= LONG_TURN_MS ? lane->window / 2 : lane->window + turn_ms;
    lane->window = MIN(MAX(window, WINDOW_MIN), held_max);
}

static void serve(void *context)
{
    struct turnstile *turnstile = context;
    uint64_t now_ms = io_now_ms(turnstile->io);
    /* Only a turn that followed a yield can be timed: any other began with a sleep. */
    bool timed = io_turn(turnstile->io) == turnstile->yielded_turn + 1;
    struct turnstile_lane *lane = TAILQ_FIRST(&turnstile->backed_up);
    for (struct turnstile_lane *next; lane != NULL; lane = next) {
        next = TAILQ_NEXT(lane, link);
        if (timed && now_ms < turnstile->shared_until_ms)
            fit_window(lane, now_ms - turnstile->yielded_ms);
        serve_lane(lane, now_ms);
    }
    uint64_t due_ms = UINT64_MAX;
    TAILQ_FOREACH (lane, &turnstile->backed_up, link)
        due_ms = MIN(due_ms, is_held_up(lane) ? first_deadline_ms(lane) : now_ms);
    if (due_ms == now_ms) {
        turnstile->yielded_turn = io_turn(turnstile->io);
        turnstile->yielded_ms = now_ms;
        io_timer_next_turn(&turnstile->timer);
    } else if (due_ms != UINT64_MAX) {
        io_timer_start(&turnstile->timer, due_ms - now_ms);
    }
}

struct turnstile *turnstile_new(struct io *io, struct turnstile_config config)
{
    struct turnstile *turnstile = NEW(struct turnstile);
    *turnstile = (struct turnstile){.io = io, .config = config};
    TAILQ_INIT(&turnstile->backed_up);
    io_timer_init(&turnstile->timer, io, serve, turnstile);
    return turnstile;
}

void turnstile_free(struct turnstile *turnstile)
{
    if (turnstile == NULL)
        return;
    for (struct turnstile_lane *lane; (lane = map_pop(&turnstile->lanes)) != NULL; free(lane)) {
        for (struct waiter *first = TAILQ_FIRST(&lane->waiters), *next; first; first = next) {
            next = TAILQ_NEXT(first, link);
            free(first);
        }
    }
    io_timer_cancel(&turnstile->timer);
    free(turnstile);
}

size_t turnstile_waiting(const struct turnstile *turnstile)
{
    return turnstile->count;
}

static struct turnstile_lane *lane_of(struct turnstile *turnstile, uint64_t number)
{
    struct turnstile_lane *lane = map_find_id(&turnstile->lanes, number);
    if (lane == NULL) {
        lane = NEW(struct turnstile_lane);
        *lane = (struct turnstile_lane){.number = number, .turnstile = turnstile};
        TAILQ_INIT(&lane->waiters);
        map_add_id(&turnstile->lanes, &lane->by_number, &lane->number);
    }
    return lane;
}

struct turnstile_lane *turnstile_arrive(struct turnstile *turnstile, uint64_t key)
{
    bool common = key == TURNSTILE_COMMON_LANE;
    struct turnstile_lane *lane = lane_of(turnstile, common ? key : 1 + key % LANES_MAX);
    uint64_t now_ms = io_now_ms(turnstile->io);
    if (!common) {
        if (turnstile->last_lane != NULL && turnstile->last_lane != lane)
            turnstile->shared_until_ms = now_ms + SHARED_MS;
        turnstile->last_lane = lane;
    }
    const struct turnstile_config *config = &turnstile->config;
    bool shared = now_ms < turnstile->shared_until_ms;
    turnstile->share = shared ? config->share : config->lone_share;
    if (lane->count == 0 && (!shared || lane->held == 0))
        lane->window = config->held_max;
    return lane;
}

bool turnstile_is_open(const struct turnstile_lane *lane)
{
    return lane->count == 0 && may_start(lane);
}

void *turnstile_wait(struct turnstile_lane *lane, size_t size, size_t bytes)
{
    struct turnstile *turnstile = lane->turnstile;
    const struct turnstile_config *config = &turnstile->config;
    if (lane->count + turnstile->count >= config->count_max ||
        lane->bytes + turnstile->bytes + bytes > config->bytes_max)
        return NULL;
    struct waiter *waiter = memory_alloc(sizeof *waiter + size);
    waiter->since_ms = io_now_ms(turnstile->io);
    waiter->bytes = bytes;
    TAILQ_INSERT_TAIL(&lane->waiters, waiter, link);
    if (lane->count++ == 0) {
        TAILQ_INSERT_TAIL(&turnstile->backed_up, lane, link);
        io_timer_soon(&turnstile->timer);
    }
    lane->bytes += bytes;
    turnstile->count++;
    turnstile->bytes += bytes;
    return waiter->ticket;
}

void turnstile_charge(struct turnstile_lane *lane, uint64_t work)
{
    uint64_t turn = io_turn(lane->turnstile->io);
    lane->work = (lane->turn == turn ? lane->work : 0) + work;
    lane->turn = turn;
}

void turnstile_hold(struct turnstile_lane *lane, uint64_t count)
{
    lane->held += count;
}

void turnstile_release(struct turnstile_lane *lane, uint64_t count)
{
    bool was_held_up = is_held_up(lane);
    lane->held -= count;
    if (was_held_up && lane->count > 0)
        io_timer_soon(&lane->turnstile->timer);
}
