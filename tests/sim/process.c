/* A simulated process: its clocks, its workers, and the ways in which it can die. */
#include "fake_objects.h"
#include "faults.h"
#include "faulty_disk.h"
#include "network.h"
#include "stator/io/metrics.h"

#define WALL_EPOCH_MS 1800000000000
#define TURNS_PER_SCRAPE 512
#define BOOT_MS 1000000

struct io_worker {
    TAILQ_ENTRY(io_worker) link;
    TAILQ_HEAD(, io_job) jobs;
    struct event next_job;
    bool worked; /* The first job has done its work, and is yet to end. */
};

static struct process *process_of(struct io *io)
{
    return CONTAINER_OF(io, struct process, io);
}

static uint64_t now_us(struct io *io)
{
    const struct process *process = process_of(io);
    return (uint64_t)BOOT_MS * US_PER_MS + process->world->now_us * process->clock_permille / 1000;
}

static uint64_t now_ms(struct io *io)
{
    return now_us(io) / US_PER_MS;
}

static uint64_t wall_ms(struct io *io)
{
    const struct process *process = process_of(io);
    return WALL_EPOCH_MS + process->world->now_us / US_PER_MS + process->wall_offset_ms;
}

static void random_bytes(struct io *io, void *out, size_t len)
{
    for (size_t i = 0; i < len; i++)
        ((uint8_t *)out)[i] = (uint8_t)prng_next(&process_of(io)->world->prng);
}

static void log_line(struct io *io, const char *level, const char *line)
{
    process_of(io)->world->repairs += strstr(line, "it will be repaired") != NULL;
    process_of(io)->failed_to_split |= strstr(line, "as splitting failed") != NULL;
    world_note(process_of(io)->world, "%s %s: %s", process_of(io)->name, level, line);
}

static void exit_process(struct io *io, int code)
{
    process_of(io)->exited = true;
}

static void schedule_job(struct io_worker *worker)
{
    const struct process *process = worker->next_job.process;
    struct world *world = process->world;
    if (!worker->next_job.queued && !TAILQ_EMPTY(&worker->jobs))
        world_schedule(world, &worker->next_job,
                       MAX(world->now_us, process->disk_stalled_until_us) +
                           world_between(world, 50, world->disk_us_max));
}

static void run_job(struct event *event)
{
    struct io_worker *worker = CONTAINER_OF(event, struct io_worker, next_job);
    struct io_job *job = TAILQ_FIRST(&worker->jobs);
    struct process *process = event->process;
    process->job_delay_us = 0;
    if (!worker->worked)
        job->work(job);
    worker->worked = process->job_delay_us > 0;
    if (worker->worked) {
        world_schedule(process->world, event, process->world->now_us + process->job_delay_us);
        return;
    }
    TAILQ_REMOVE(&worker->jobs, job, link);
    schedule_job(worker);
    job->done(job);
}

static struct io_worker *worker_new(struct io *io, bool background)
{
    struct io_worker *worker = NEW(struct io_worker);
    TAILQ_INIT(&worker->jobs);
    worker->next_job = (struct event){.process = process_of(io), .fire = run_job};
    TAILQ_INSERT_TAIL(&process_of(io)->workers, worker, link);
    return worker;
}

static void worker_submit(struct io_worker *worker, struct io_job *job)
{
    TAILQ_INSERT_TAIL(&worker->jobs, job, link);
    schedule_job(worker);
}

static void worker_free(struct io_worker *worker)
{
    struct process *process = worker->next_job.process;
    world_cancel(process->world, &worker->next_job);
    TAILQ_REMOVE(&process->workers, worker, link);
    free(worker);
}

static const struct io_backend backend = {
    .now_ms = now_ms,
    .now_us = now_us,
    .wall_ms = wall_ms,
    .random = random_bytes,
    .log = log_line,
    .exit = exit_process,
    .worker_new = worker_new,
    .worker_submit = worker_submit,
    .worker_free = worker_free,
    .open_objects = fake_objects_open_for,
    .listen = network_listen,
    .listener_close = network_listener_close,
    .connect = network_connect,
    .stream_flush = network_flush,
    .stream_pause = network_pause,
    .stream_close = network_close,
};

/* So that collectors meet every state that faults can leave a daemon in. */
static void scrape(struct process *process)
{
    struct buffer page = {0};
    metrics_render(&process->io, process->type->reader, true, &page);
    buffer_free(&page);
}

static void end_turn(struct event *event)
{
    struct process *process = event->process;
    if (process->type != NULL && io_turn(&process->io) % TURNS_PER_SCRAPE == 0)
        scrape(process);
    uint64_t due_ms = io_end_turn(&process->io);
    if (due_ms != UINT64_MAX)
        world_schedule(process->world, event,
                       MAX(howmany((due_ms - BOOT_MS) * US_PER_MS * 1000, process->clock_permille),
                           process->polls ? process->paused_until_us + 1 : 0));
}

void process_wake(struct process *process)
{
    struct world *world = process->world;
    /* Events that arrive meanwhile join the same turn, as they do in a real loop. */
    uint64_t at_us = world->now_us + world_between(world, 1, 60);
    if (process->running && (!process->turn_end.queued || at_us < process->turn_end.at_us))
        world_schedule(world, &process->turn_end, at_us);
}

static void restart(struct event *event)
{
    process_start(CONTAINER_OF(event, struct process, restart));
}

struct process *process_add(struct world *world, const struct daemon_type *type, char zone,
                            int number)
{
    struct process *process = &world->processes[world->process_count];
    process->world = world;
    process->index = world->process_count++;
    process->type = type;
    process->zone = zone;
    snprintf(process->name, sizeof process->name, "%s-%c%d", type ? type->name : "clients", zone,
             number);
    settings_init(&process->settings);
    process->disk = faulty_disk_new(world);
    process->turn_end = (struct event){.process = process, .fire = end_turn};
    process->restart = (struct event){.fire = restart};
    TAILQ_INIT(&process->workers);
    /* As far apart as the stated drift bound allows. */
    process->clock_permille = world_between(world, 955, 1045);
    return process;
}

void process_start(struct process *process)
{
    struct world *world = process->world;
    world_cancel(world, &process->restart);
    io_init(&process->io, &backend, faulty_disk_interface(process->disk));
    process->io.host_name = process->name;
    process->io.process_id = (uint32_t)world->event_count;
    process->io.log_level = world->verbose ? LOG_DEBUG : LOG_ERROR;
    process->running = true;
    process->stopping = process->exited = process->powerless = false;
    if (process->type != NULL &&
        process->type->start(&process->io, &process->settings, &process->daemon) < 0)
        world_fail(world, "progress: %s did not start", process->name);
    process_wake(process);
}

static void tear_down(struct process *process)
{
    process->io.failed = true;
    process->running = process->exited = false;
    process->paused_until_us = 0;
    if (process->type != NULL)
        process->type->free(process->daemon);
    metrics_free(&process->io);
    world_cancel(process->world, &process->turn_end);
    if (!RB_EMPTY(&process->io.timers) || !TAILQ_EMPTY(&process->workers))
        world_fail(process->world, "%s left a timer or a worker behind", process->name);
}

void process_kill(struct process *process)
{
    struct world *world = process->world;
    if (!process->running)
        return;
    /* A job may be half done: its writes made, and its sync not. */
    struct io_worker *worker;
    faulty_disk_fail_syncs(process->disk, true);
    TAILQ_FOREACH (worker, &process->workers, link) {
        struct io_job *job = TAILQ_FIRST(&worker->jobs);
        if (job != NULL && !worker->worked && world_one_in(world, 2))
            job->work(job);
    }
    faulty_disk_fail_syncs(process->disk, false);
    tear_down(process);
    world_schedule(world, &process->restart, world->now_us + process->restart_delay_us);
}

void process_cut_power(struct process *process)
{
    process->powerless = true;
    process_kill(process);
    faulty_disk_lose_unsynced(process->disk);
}

void process_terminate(struct process *process)
{
    if (!process->running || process->stopping || process->paused_until_us > process->world->now_us)
        return;
    process->stopping = true;
    process->type->stop(process->daemon);
    if (process->exited)
        process_reap(process);
    process_wake(process);
}

static void replace_folder(struct process *process)
{
    process->has_rotten_note = process->failed_to_split = false;
    process_kill(process);
    process_start(process);
    if (!faults_set_folder_aside(process))
        world_fail(process->world, "progress: %s failed, and not for its damage", process->name);
}

void process_reap(struct process *process)
{
    if (!process->io.failed)
        process_kill(process);
    else if (faulty_disk_has_failed_sync(process->disk))
        process_cut_power(process);
    else if (process->has_rotten_note && process->failed_to_split)
        replace_folder(process);
    else
        world_fail(process->world, "progress: %s failed with no fault to blame", process->name);
}

void process_free(struct process *process)
{
    if (process->running)
        tear_down(process);
    world_cancel(process->world, &process->restart);
    faulty_disk_free(process->disk);
    settings_free(&process->settings);
}
