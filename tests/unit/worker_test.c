/* Real workers, which hand their jobs back through one queue. */
#include <semaphore.h>

#include "stator/io/loop.h"
#include "unit.h"

#define JOBS_MAX 8

struct fixture {
    struct io *io;
    sem_t begun;
    struct io_worker *doomed;
    char finished[JOBS_MAX + 1];
    size_t count;
};

struct named_job {
    struct io_job job;
    struct fixture *fixture;
    char name;
};

static void work(struct io_job *job)
{
    sem_post(&CONTAINER_OF(job, struct named_job, job)->fixture->begun);
}

/* The first frees the doomed worker, and the one named 'z' ends the test. */
static void done(struct io_job *job)
{
    struct named_job *named = CONTAINER_OF(job, struct named_job, job);
    struct fixture *fixture = named->fixture;
    fixture->finished[fixture->count++] = named->name;
    if (fixture->count == 1)
        io_worker_free(fixture->io, fixture->doomed);
    if (named->name == 'z')
        io_exit(fixture->io, 0);
}

/* Jobs with capital names go to the doomed worker. Each begins before the next is submitted, so a
 * job is handed back before any that comes after its worker's next. */
static void check_finished(const char *names, const char *expected)
{
    struct fixture fixture = {.io = loop_new()};
    sem_init(&fixture.begun, 0, 0);
    struct io_worker *kept = io_worker_new_background(fixture.io);
    fixture.doomed = io_worker_new(fixture.io);
    struct named_job jobs[JOBS_MAX];
    for (size_t i = 0; names[i] != '\0'; i++) {
        jobs[i] = (struct named_job){{.work = work, .done = done}, &fixture, names[i]};
        io_worker_submit(fixture.io, names[i] < 'a' ? fixture.doomed : kept, &jobs[i].job);
        sem_wait(&fixture.begun);
    }
    assert_int_equal(loop_run(fixture.io), 0);
    assert_string_equal(fixture.finished, expected);
    io_worker_free(fixture.io, kept);
    loop_free(fixture.io);
    sem_destroy(&fixture.begun);
}

static void freeing_a_worker_drops_its_finished_jobs_and_no_others(void **state)
{
    check_finished("abXYcz", "abcz");
}

static void a_worker_may_be_freed_as_its_own_job_ends(void **state)
{
    check_finished("XYZaz", "Xaz");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(freeing_a_worker_drops_its_finished_jobs_and_no_others),
        cmocka_unit_test(a_worker_may_be_freed_as_its_own_job_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
