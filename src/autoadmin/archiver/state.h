#pragma once

#include "archiver.h"
#include "internal.h"
#include "stator/archive/fetch.h"
#include "stator/base/error.h"
#include "stator/io/metrics.h"

#define PUBLISHING_LANES 4

/* Each has a thread. Slow work has its own, so that it holds up no manifest. */
enum lane {
    LANE_CHORES = PUBLISHING_LANES,
    LANE_INSPECTIONS,
    LANE_COUNT
};

struct archiver {
    struct autoadmin *admin;
    struct io *io;
    uint64_t term; /* The catalog's revision soon after we took the lease; 0 before. */
    struct map histories;
    struct map backups;
    struct map calls;
    uint64_t last_call;
    struct map inspections;
    TAILQ_HEAD(, archive_request) requests;
    size_t request_count;
    TAILQ_HEAD(, task) tasks;
    struct {
        struct io_worker *worker;
        struct object_store *store;
    } lanes[LANE_COUNT];
    struct metrics_collector collector;
};

struct position {
    uint64_t slot, offset;
};

/* What we have of one partition's journal. */
struct source {
    struct map_node by_id;
    uint64_t id;
    bool current; /* While the table's partitions are walked. */
    uint64_t leader;
    bool sealing;
    uint64_t gathering; /* The call that is out, or 0. */
    uint32_t failures;
    uint64_t retry_ms;
    uint64_t round; /* The latest that it has answered. */
    uint64_t floor_ms;
    uint64_t backlog_bytes;
    struct seal {
        uint64_t slot, time_ms;
    } newest, awaited; /* The second is kept until reached, so that we always get somewhere. */
    uint64_t sealed_ms;
    struct position gathered, listed, published;
};

struct backup {
    struct map_node by_key;
    struct buffer key;
    Pb__Backup *record;
    struct history *history;
    LIST_ENTRY(backup) sibling;
    uint64_t round;     /* In which writes were held for it. */
    uint64_t moment_ms; /* Chosen, and perhaps not yet in the record. */
    Pb__Backup *next;   /* For the catalog. */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define BACKUPS_FOREACH(name, history)                                        \
    for (struct backup *name = LIST_FIRST(&(history)->backups); name != NULL; \
         name = LIST_NEXT(name, sibling))
/* NOLINTEND(bugprone-macro-parentheses) */

struct history {
    struct map_node by_id;
    uint64_t id;
    struct archiver *archiver;
    Pb__History *record; /* NULL while only backups name it. */
    LIST_HEAD(, backup) backups;
    struct io_timer timer;
    struct buffer problem; /* The latest failure. */
    uint64_t progressed_ms;

    /* Rounds of seals. */
    struct map sources;
    uint64_t round, round_started_ms;
    uint64_t holding_round;
    uint64_t mark_ms;
    uint64_t table_bytes;
    uint64_t trimmed_sequence; /* The highest that any partition has been told of. */
    struct answers {
        uint64_t round, floor_ms; /* The least of all partitions'; zeros if any is unknown. */
        bool settled;             /* All have answered this round, and been read. */
    } answers;

    /* The table is about to be deleted. */
    struct flush {
        uint64_t asked_ms, round;
        uint64_t moment_ms; /* No write answered by `asked_ms` is later. 0 until that is known. */
    } flush;

    /* What the archive has. The three are NULL if it has nothing. */
    Pb__Manifest *head;
    Pb__ArchiveObject *head_object;
    Pb__ArchiveIndex *index;
    uint64_t own_sequence; /* Of the last manifest that we wrote. */
    uint64_t sealed_ms;    /* Runs ahead of the head's while nothing changes. */

    /* What the next manifest will say. */
    struct draft {
        struct arena arena;
        struct buffer changes, items; /* Of pointers. */
        uint64_t bytes;
        uint64_t round; /* In which it was begun. */
    } draft;
    uint64_t start_ms;
    uint64_t generation, generation_started_ms;
    uint64_t gathered_ms, latest_ms;
    struct buffer snapshot_cursor;
    uint64_t snapshot_call, snapshot_leader;
    uint64_t snapshot_retry_ms;
    uint64_t snapshot_bytes, change_bytes;
    uint64_t load_retry_ms;

    uint64_t chore_retry_ms;
    uint64_t pinned_until_ms; /* A recipe was handed out, and its job may not be in view yet. */
    struct sweep {
        bool due, had_window;
        uint64_t count; /* Of the times that one has been called for. */
        enum archive_shelf shelf;
        struct buffer after;
    } sweep;

    bool caught_up;   /* It has been sealed further in our term. */
    bool wants_write; /* Of the catalog. */
    bool hurried;
    bool loaded;
    bool publishing; /* Or loading. */
    bool snapshot_whole;
    bool described; /* The archive has a copy of the record. */
    bool witnessed; /* Or at least of an earlier one. */
    bool chore_out;
    bool erasable; /* The archive has nothing left of it. */
};

/* A task blocks on the archive. It has all that it needs in its arena. */
struct task {
    struct io_job job;
    TAILQ_ENTRY(task) link;
    struct archiver *archiver;
    uint64_t owner; /* The id of a history or an inspection. */
    size_t lane;
    struct arena arena;
    struct fetcher fetcher;
    void *data;
    int (*work)(struct task *task);
    /* Returns false to have the same task run again after a pause. */
    bool (*done)(struct task *task);
    int rc;
    struct io_timer again;
};

/* tasks.c */
struct task *task_new(struct archiver *archiver, uint64_t owner, size_t lane, size_t data_bytes);
void task_start(struct task *task, int (*on_worker)(struct task *), bool (*on_loop)(struct task *));
/* The task's history, or NULL. It is woken, and told of any failure. */
struct history *task_history(struct task *task);
int task_put(struct task *task, const char *name, struct bytes object);
void tasks_stop(struct archiver *archiver);

/* calls.c */
struct call {
    struct map_node by_id;
    uint64_t id;
    uint64_t history, partition, generation;
    uint64_t tag;
    /* Only if the history is still there. The reply is never NULL. */
    void (*done)(struct history *history, const struct call *call, const Pb__JournalReply *reply);
};

/* Fills in the request's partition, history, term and generation. Returns the call's id. */
uint64_t call_partition(struct history *history, const Pb__Route *route,
                        Pb__JournalRequest *request, struct call call);

/* history.c */
struct history *history_obtain(struct archiver *archiver, uint64_t id);
void history_forget(struct history *history);
void history_wake(struct history *history);
/* Starts a round as soon as the last has been answered, and has it sealed up to `time_ms`. */
void history_hurry(struct history *history, uint64_t time_ms);
/* Keeps it from being pruned until a job that reads it can have begun. */
void history_pin(struct history *history);
/* Only the cluster that made a history writes to it. */
bool history_is_ours(const struct history *history);
/* The table that keeps a journal for it, or NULL. */
const Pb__Table *history_table(const struct history *history);
PRINTF_LIKE(2) void history_blame(struct history *history, const char *format, ...);
/* NULL unless it has fallen behind. */
const char *history_problem(const struct history *history, struct arena *arena);
uint64_t history_backlog(const struct history *history);

/* sources.c */
void sources_advance(struct history *history, const Pb__Table *table);
void sources_free(struct history *history);
/* snapshot.c */
void snapshot_advance(struct history *history, const Pb__Table *table);
bool snapshot_is_due(const struct history *history);

/* loading.c */
void loading_advance(struct history *history);
void loading_forget(struct history *history);
/* publishing.c */
void draft_add(struct history *history, struct buffer *list, const Pb__ArchiveObject *object);
void draft_clear(struct draft *draft);
/* Whether the archive says that the table was deleted. The head's `latest_ms` is then when. */
bool publishing_has_closed(const struct history *history);
/* `table` may be NULL. */
void publishing_advance(struct history *history, const Pb__Table *table);
void publishing_adopt(struct history *history, const Pb__Manifest *head,
                      const Pb__ArchiveObject *object, const Pb__ArchiveIndex *index);

/* recipes.c */
/* NULL unless the archive can rebuild `time_ms`, and is sealed up to `sealed_ms` as well. */
Pb__Recipe *recipe_for(const struct history *history, struct arena *arena, uint64_t since_ms,
                       uint64_t time_ms, uint64_t sealed_ms);
/* The moments that can be restored. False if there are none yet. */
bool recipe_window(const struct history *history, uint64_t *earliest_ms, uint64_t *latest_ms);
/* How many of the index's first generations no moment in the window needs. */
size_t recipe_spent_generations(const struct history *history);

/* backups.c */
void backups_apply(struct archiver *archiver, const Pb__Mutation *record);
void backups_free(struct archiver *archiver);
struct bytes backup_key(struct arena *arena, const Pb__Backup *backup);
bool backups_are_pending(const struct history *history);
void backups_choose_moments(struct history *history, const Pb__Table *table);
/* Returns whether it started a chore. */
bool backups_start_chore(struct history *history);
void backups_write(struct history *history);

/* chores.c */
void chores_advance(struct history *history);
struct task *chore_new(struct history *history, size_t data_bytes);
/* The history, if it is there and the chore succeeded. */
struct history *chore_end(struct task *task);
void chores_sweep_soon(struct history *history);

/* records.c */
void records_put_history(struct archiver *archiver, const Pb__History *record);
/* Has the table's partitions keep a journal for `history`, or with 0 for none. */
void records_set_history(struct archiver *archiver, const Pb__Table *table, uint64_t history);
/* Ends what is no longer needed. */
void records_tend(struct history *history);

/* requests.c */
struct archive_request {
    TAILQ_ENTRY(archive_request) link;
    struct rpc_caller caller;
    Pb__ArchiveRequest *message;
    uint64_t arrived_ms, arrived_wall_ms;
    uint64_t after_poll;
    bool has_written;
    struct arena arena;
    Pb__ArchiveReply reply;
};

/* Returns whether the reply is ready. */
typedef bool archive_verb_fn(struct archiver *archiver, struct archive_request *request);
void archive_requests_serve(void *context, const struct rpc_caller *caller, const void *message);
void archive_requests_advance(struct archiver *archiver);
void archive_requests_abandon(struct archiver *archiver, bool answer);
bool archive_refuse(struct archive_request *request, Pb__Status status, const char *problem);

/* An adoption or a verification, which outlasts the requests that ask after it. */
struct inspection {
    struct map_node by_id;
    uint64_t id;
    uint64_t asked_ms;
    struct arena arena;
    enum {
        INSPECTION_NEW,
        INSPECTION_BUSY,
        INSPECTION_READ, /* Its first half is done. */
        INSPECTION_DONE
    } state;
    Pb__ArchiveReply reply;
    void *data;
};

/* inspections.c */
struct inspection *inspection_obtain(struct archiver *archiver, uint64_t id);
void inspection_fail(struct inspection *inspection, Pb__Status status, const char *problem);
bool inspection_answer(const struct inspection *inspection, struct archive_request *request);
void inspections_forget(struct archiver *archiver, bool all);
archive_verb_fn adoption_serve, verification_serve;
