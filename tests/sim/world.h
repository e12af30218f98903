/* The simulated world: a virtual clock, and processes that each get an io made of it. Everything
 * that happens is an event in one queue, and every choice comes from one seed. */
#pragma once

#include "stator/base/memory.h"
#include "stator/io/backend.h"
#include "stator/io/daemon.h"

#define PROCESSES_MAX 100
#define US_PER_MS ((uint64_t)1000)

struct event {
    RB_ENTRY(event) link;
    uint64_t at_us;
    uint64_t order;
    bool queued;
    struct process *process; /* Whose pause delays it, or NULL. */
    void (*fire)(struct event *event);
};

struct process {
    struct io io;
    struct world *world;
    size_t index;
    char name[32];
    char zone;
    const struct daemon_type *type; /* NULL for the clients' process. */
    struct settings settings;
    void *daemon;
    struct faulty_disk *disk;
    struct event turn_end;
    TAILQ_HEAD(, io_worker) workers;

    bool running;
    bool stopping;
    bool exited;
    bool powerless;
    bool has_rotten_note; /* One that a split must copy. It may give up its folder then. */
    bool failed_to_split;
    uint64_t clock_permille;
    int64_t wall_offset_ms;
    uint64_t paused_until_us;
    uint64_t busy_us_per_kb; /* It pauses this long for what it receives and sends. */
    bool polls; /* As a real loop does, it takes all that has arrived before it ends a turn. */
    uint64_t disk_stalled_until_us;
    uint64_t job_delay_us; /* What the worker's job that is running has waited for. */
    uint64_t restart_delay_us;
    struct event restart;
};

struct world {
    uint64_t seed;
    struct prng prng;
    uint64_t now_us;
    uint64_t event_count;
    uint64_t trace; /* A hash of all that has happened. */
    bool verbose;
    bool short_of_memory; /* Storage nodes see page faults. */
    bool checks_keys;     /* So clients sign, by default with the root key. */
    const char *folder;
    RB_HEAD(event_queue, event) events;
    struct network *network;
    struct fake_objects *objects;
    uint64_t disk_us_max;
    size_t repairs; /* How often a replica has logged that it is damaged. */
    size_t process_count;
    struct process processes[PROCESSES_MAX];
};

struct world *world_new(uint64_t seed, const char *folder, bool verbose);
void world_free(struct world *world);
uint64_t world_between(struct world *world, uint64_t low, uint64_t high);
bool world_one_in(struct world *world, uint64_t odds);
void world_schedule(struct world *world, struct event *event, uint64_t at_us);
void world_cancel(struct world *world, struct event *event);
/* Runs until `done`, if given, or for `limit_ms`. Returns whether it was done. */
bool world_run(struct world *world, uint64_t limit_ms, bool (*done)(void *context), void *context);
PRINTF_LIKE(2) void world_note(const struct world *world, const char *format, ...);
/* A checker has found a violation. */
PRINTF_LIKE(2)
__attribute__((noreturn)) void world_fail(const struct world *world, const char *format, ...);

struct process *process_add(struct world *world, const struct daemon_type *type, char zone,
                            int number);
void process_start(struct process *process);
/* Has the process end its turn soon. Call it after touching its io from outside an event. */
void process_wake(struct process *process);
/* These three restart it after `restart_delay_us`. */
void process_terminate(struct process *process);
void process_kill(struct process *process);
void process_cut_power(struct process *process);
/* Acts on an exit that the process asked for during its last event. */
void process_reap(struct process *process);
void process_free(struct process *process);
