/* Reading single records back, for a member that lags. */
#include "internal.h"
#include "stator/base/error.h"
#include "stator/base/memory.h"

struct read_job {
    struct io_job job;
    TAILQ_ENTRY(read_job) link;
    struct wal *wal;
    wal_read_fn done;
    void *context;
    uint64_t tag;
    struct buffer records;
    int rc;
    size_t count;
    uint64_t positions[];
};

static int read_record(struct io_disk *disk, int file, uint64_t position, struct buffer *out)
{
    uint8_t header[WAL_RECORD_HEADER_BYTES];
    int rc = disk->read(disk, file, offset_of(position), header, sizeof header);
    if (rc < 0)
        return rc;
    size_t len = record_length(header);
    if (len > WAL_RECORD_BYTES_MAX)
        return ERR_CORRUPT;
    buffer_append_varint(out, len);
    uint8_t *body = buffer_extend(out, len);
    rc = disk->read(disk, file, offset_of(position) + sizeof header, body, len);
    return rc < 0 || record_is_intact(header, bytes_of(body, len), position) ? rc : ERR_CORRUPT;
}

static void read_work(struct io_job *base)
{
    struct read_job *job = CONTAINER_OF(base, struct read_job, job);
    struct io_disk *disk = io_disk(job->wal->io);
    for (size_t i = 0; i < job->count && job->rc == 0;) {
        uint64_t segment = segment_of(job->positions[i]);
        int file;
        job->rc =
            disk->open(disk, segment_path(job->wal->config.folder, segment).text, false, &file);
        if (job->rc < 0)
            return;
        for (; i < job->count && job->rc == 0 && segment_of(job->positions[i]) == segment; i++)
            job->rc = read_record(disk, file, job->positions[i], &job->records);
        disk->close(disk, file);
    }
}

static void read_job_free(struct read_job *job)
{
    buffer_free(&job->records);
    free(job);
}

static void read_done(struct io_job *base)
{
    struct read_job *job = CONTAINER_OF(base, struct read_job, job);
    TAILQ_REMOVE(&job->wal->reads, job, link);
    job->done(job->context, job->tag, job->rc, buffer_bytes(&job->records));
    read_job_free(job);
}

void wal_read(struct wal *wal, const uint64_t *positions, size_t count, wal_read_fn done,
              void *context, uint64_t tag)
{
    struct read_job *job = memory_alloc(sizeof *job + count * sizeof *positions);
    *job = (struct read_job){.job = {.work = read_work, .done = read_done},
                             .wal = wal,
                             .done = done,
                             .context = context,
                             .tag = tag,
                             .count = count};
    memcpy(job->positions, positions, count * sizeof *positions);
    TAILQ_INSERT_TAIL(&wal->reads, job, link);
    if (wal->reader == NULL)
        wal->reader = io_worker_new(wal->io);
    io_worker_submit(wal->io, wal->reader, &job->job);
}

void wal_free_reads(struct wal *wal)
{
    io_worker_free(wal->io, wal->reader);
    for (struct read_job *job = TAILQ_FIRST(&wal->reads), *next; job != NULL; job = next) {
        next = TAILQ_NEXT(job, link);
        read_job_free(job);
    }
}
