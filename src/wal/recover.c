/* Reading the log back at start-up.
 *
 * Only one batch is ever in flight, so a crash can tear only the last. A bad batch with a good
 * one after it was therefore once durable, and is damage. */
#include <inttypes.h>
#include <stdlib.h>

#include "internal.h"
#include "stator/base/error.h"

struct recovery {
    struct wal *wal;
    struct io_disk *disk;
    struct buffer segment; /* The contents of the one being read. */
    uint64_t last_batch;
    bool chained; /* Whether `last_checksum` is known. */
};

static int find_segments(struct recovery *recovery)
{
    struct wal *wal = recovery->wal;
    struct buffer names = {0};
    int rc = recovery->disk->list(recovery->disk, wal->config.folder, &names);
    for (struct bytes rest = buffer_bytes(&names); rest.len > 0;) {
        char *suffix;
        uint64_t segment = strtoull((const char *)bytes_take_until(&rest, '\0').data, &suffix, 10);
        if (segment == 0 || strcmp(suffix, ".wal") != 0)
            continue;
        wal->oldest_segment = wal->oldest_segment ? MIN(wal->oldest_segment, segment) : segment;
        wal->newest_segment = MAX(wal->newest_segment, segment);
    }
    buffer_free(&names);
    return rc == ERR_NOT_FOUND ? ERR_CORRUPT : rc;
}

static int load_segment(struct recovery *recovery, uint64_t segment)
{
    struct segment_path path = segment_path(recovery->wal->config.folder, segment);
    int rc = io_disk_read_file(recovery->disk, path.text, &recovery->segment);
    return rc == ERR_NOT_FOUND ? ERR_CORRUPT : rc;
}

static bool batch_at(const struct recovery *recovery, uint64_t position, struct batch_header *out)
{
    struct bytes bytes = buffer_bytes(&recovery->segment);
    return offset_of(position) < bytes.len &&
           batch_decode(bytes_skip(bytes, offset_of(position)), position,
                        recovery->wal->config.salt, out);
}

static int replay_batch(struct recovery *recovery, const struct batch_header *header)
{
    const struct wal_config *config = &recovery->wal->config;
    uint64_t end = header->position + header->len;
    for (uint64_t position = header->position + WAL_BATCH_HEADER_BYTES; position < end;) {
        const uint8_t *record = recovery->segment.data + offset_of(position);
        if (end - position < WAL_RECORD_HEADER_BYTES ||
            record_length(record) > end - position - WAL_RECORD_HEADER_BYTES)
            return ERR_CORRUPT;
        struct bytes body = bytes_of(record + WAL_RECORD_HEADER_BYTES, record_length(record));
        int rc = config->on_record(config->record_context, position, body);
        if (rc < 0)
            return rc;
        position += WAL_RECORD_HEADER_BYTES + body.len;
    }
    return 0;
}

/* Leaves `next_batch` at the first batch that is bad or absent. */
static int replay(struct recovery *recovery)
{
    struct wal *wal = recovery->wal;
    int rc = load_segment(recovery, segment_of(wal->next_batch));
    struct batch_header header;
    while (rc == 0 && batch_at(recovery, wal->next_batch, &header)) {
        if (recovery->chained && header.previous != wal->last_checksum)
            return ERR_CORRUPT;
        rc = replay_batch(recovery, &header);
        recovery->chained = true;
        recovery->last_batch = header.position;
        wal->last_checksum = header.checksum;
        wal->end = wal->durable = header.position + header.len;
        wal->concluded = header.len == WAL_BATCH_HEADER_BYTES;
        wal->next_batch = batch_successor(&header);

        if (rc == 0 && header.ends_segment)
            rc = load_segment(recovery, segment_of(wal->next_batch));
    }
    return rc;
}

static int check_nothing_follows(struct recovery *recovery)
{
    const struct wal *wal = recovery->wal;
    for (uint64_t segment = segment_of(wal->next_batch); segment <= wal->newest_segment;
         segment++) {
        int rc = load_segment(recovery, segment);
        if (rc < 0)
            return rc;
        struct batch_header header;
        uint64_t end = position_of(segment, recovery->segment.len);
        for (uint64_t at = MAX(wal->next_batch, position_of(segment, 0)); at < end;
             at += WAL_BLOCK_BYTES)
            if (batch_at(recovery, at, &header))
                return ERR_CORRUPT;
    }
    return 0;
}

/* Writes a segment again from `kept` to `position`, zeroes the rest, and syncs it. */
static int zero_from(struct recovery *recovery, uint64_t kept, uint64_t position)
{
    struct io_disk *disk = recovery->disk;
    int rc = load_segment(recovery, segment_of(position));
    size_t end = recovery->segment.len;
    while (rc == 0 && end > offset_of(position) && recovery->segment.data[end - 1] == 0)
        end--;
    int file;
    if (rc == 0)
        rc = disk->open(disk, segment_path(recovery->wal->config.folder, segment_of(position)).text,
                        false, &file);
    if (rc != 0)
        return rc;
    struct bytes again =
        bytes_skip(bytes_of(recovery->segment.data, offset_of(position)), offset_of(kept));
    rc = disk->write(disk, file, offset_of(kept), again);
    if (rc == 0)
        rc = segment_write_zeros(disk, file, offset_of(position), end);
    disk->close(disk, file);
    return rc;
}

/* If only the process died, the last batch and the newest segment's name may be in the page cache
 * alone. We are about to vouch for them, so sync both as the tail is cut. The batch is written
 * again first: after a failed sync, Linux takes its pages for clean. */
static int cut_tail(struct recovery *recovery)
{
    const struct wal *wal = recovery->wal;
    int rc = zero_from(recovery, recovery->chained ? recovery->last_batch : wal->end, wal->end);
    if (rc == 0 && segment_of(wal->next_batch) != segment_of(wal->end))
        rc = zero_from(recovery, wal->next_batch, wal->next_batch);
    return rc < 0 ? rc : recovery->disk->sync_folder(recovery->disk, wal->config.folder);
}

int wal_recover(struct wal *wal)
{
    struct recovery recovery = {.wal = wal, .disk = io_disk(wal->io)};
    wal->first_needed = MAX(segment_of(wal->config.floor), 1);
    wal->next_batch = wal->end = wal->durable = position_of(wal->first_needed, 0);
    wal->concluded = true;
    int rc = find_segments(&recovery);
    if (rc == 0)
        rc = replay(&recovery);
    if (rc == 0)
        rc = wal->end < wal->config.known_durable ? ERR_CORRUPT : check_nothing_follows(&recovery);
    if (rc == 0)
        rc = cut_tail(&recovery);
    else if (rc == ERR_CORRUPT)
        io_log(wal->io, LOG_ERROR, "%s is damaged or missing at byte %" PRIu64,
               segment_path(wal->config.folder, segment_of(wal->next_batch)).text,
               offset_of(wal->next_batch));
    buffer_free(&recovery.segment);
    return rc;
}
