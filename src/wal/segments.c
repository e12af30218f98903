/* Segment files: made ahead of need, and recycled. A sync that overwrites blocks which were
 * written before changes no file metadata, and takes half as long as one that appends. */
#include <inttypes.h>
#include <stdio.h>

#include "internal.h"
#include "stator/base/error.h"
#include "stator/base/memory.h"

/* The page cache may keep each write in one piece, which every later sync of it walks whole. */
#define ZEROS_BYTES (16 * KIB)
/* A sync of a whole segment would hold up the log's own, on the same disk. */
#define ZEROS_PER_SYNC_BYTES (512 * KIB)
#define RETRY_MS 500

struct segment_path segment_path(const char *folder, uint64_t segment)
{
    struct segment_path path;
    snprintf(path.text, sizeof path.text, "%s/%010" PRIu64 ".wal", folder, segment);
    return path;
}

int segment_write_zeros(struct io_disk *disk, int file, uint64_t from, uint64_t to)
{
    uint8_t *zeros = memory_zalloc(ZEROS_BYTES);
    int rc = 0;
    for (uint64_t offset = from; offset < to && rc == 0; offset += ZEROS_BYTES) {
        rc = disk->write(disk, file, offset, bytes_of(zeros, MIN(ZEROS_BYTES, to - offset)));
        if (rc == 0 && (offset - from + ZEROS_BYTES) % ZEROS_PER_SYNC_BYTES == 0)
            rc = disk->sync(disk, file);
    }
    free(zeros);
    return rc < 0 ? rc : disk->sync(disk, file);
}

static int create_segment(struct io_disk *disk, const char *folder, uint64_t segment, uint64_t size)
{
    int file;
    int rc = disk->open(disk, segment_path(folder, segment).text, true, &file);
    if (rc < 0)
        return rc;
    rc = segment_write_zeros(disk, file, 0, size);
    disk->close(disk, file);
    return rc < 0 ? rc : disk->sync_folder(disk, folder);
}

/* The first segment grows as it is written, so that a new node starts at once. */
int wal_create(struct io *io, const char *folder)
{
    struct io_disk *disk = io_disk(io);
    int rc = disk->make_folder(disk, folder);
    return rc < 0 ? rc : create_segment(disk, folder, 1, 0);
}

static int change_folder(const struct wal *wal, const struct segment_job *job)
{
    struct io_disk *disk = io_disk(wal->io);
    const char *folder = wal->config.folder;
    struct segment_path spare = segment_path(folder, job->reuse);
    if (job->create == 0) {
        int rc = disk->remove(disk, spare.text);
        return rc == ERR_NOT_FOUND ? 0 : rc;
    }
    if (job->reuse != 0 &&
        disk->rename(disk, spare.text, segment_path(folder, job->create).text) == 0)
        return disk->sync_folder(disk, folder);
    return create_segment(disk, folder, job->create, wal->config.segment_bytes);
}

static void segment_work(struct io_job *job)
{
    struct wal *wal = CONTAINER_OF(job, struct wal, segment_job.job);
    wal->segment_job.rc = change_folder(wal, &wal->segment_job);
}

static void segment_done(struct io_job *job)
{
    struct wal *wal = CONTAINER_OF(job, struct wal, segment_job.job);
    wal->segment_job.running = false;
    if (wal->segment_job.rc < 0) {
        /* Nothing written is in doubt, so wait: a full disk may be emptied. */
        io_log(wal->io, LOG_ERROR, "cannot prepare a WAL segment in %s: %s", wal->config.folder,
               error_text(wal->segment_job.rc));
        io_timer_start(&wal->prepare_retry, RETRY_MS);
        return;
    }
    wal->newest_segment = MAX(wal->newest_segment, wal->segment_job.create);
    io_timer_soon(&wal->flush);
}

void segments_maintain(void *context)
{
    struct wal *wal = context;
    if (wal->segment_job.running || wal->prepare_retry.armed)
        return;
    uint64_t spare_count = wal->first_needed - wal->oldest_segment;
    /* The next segment is made once the current one is a quarter full. */
    bool needed =
        wal->next_batch >= position_of(wal->newest_segment, wal->config.segment_bytes / 4);
    if (!needed && spare_count * wal->config.segment_bytes <= wal->config.spare_bytes)
        return;
    wal->segment_job = (struct segment_job){
        .job = {.work = segment_work, .done = segment_done},
        .running = true,
        .create = needed ? wal->newest_segment + 1 : 0,
        .reuse = spare_count > 0 ? wal->oldest_segment++ : 0,
    };
    io_worker_submit(wal->io, wal->preparer, &wal->segment_job.job);
}

uint64_t wal_segment_start(uint64_t position)
{
    return position_of(segment_of(position), 0);
}

uint64_t wal_position_back(const struct wal *wal, uint64_t bytes)
{
    uint64_t segment = segment_of(wal->end);
    uint64_t back = bytes / wal->config.segment_bytes;
    return back + 1 < segment ? position_of(segment - back, 0) : 0;
}

uint64_t wal_bytes_since(const struct wal *wal, uint64_t position)
{
    uint64_t segments = segment_of(wal->end) - segment_of(position);
    uint64_t end = segments * wal->config.segment_bytes + offset_of(wal->end);
    return end - MIN(end, offset_of(position));
}

void wal_release(struct wal *wal, uint64_t position)
{
    wal->first_needed = MAX(wal->first_needed, segment_of(position));
    segments_maintain(wal);
}
