/* A node's one write-ahead log. Records appended during a turn, for any group, become one batch and
 * one sync. docs/formats.md has the layout.
 *
 * A position names a record, and grows with each append. Position 0 names none.
 * A failed write or sync stops the process: after it, nobody knows what the disk holds. Only a
 * write that lacks space or a file descriptor is tried again. */
#pragma once

#include "stator/base/message.h"
#include "stator/io/io.h"

struct wal;

struct wal_config {
    const char *folder;
    uint64_t salt; /* Keeps another node's batches, and users' bytes, from passing as ours. */
    uint64_t segment_bytes;
    uint64_t spare_bytes;   /* How much of what is released to keep for reuse. */
    uint64_t floor;         /* Reading starts with this position's segment. */
    uint64_t known_durable; /* A log that ends before this position is damaged. */
    /* Called for each record found, in order. An error ends the opening. */
    int (*on_record)(void *context, uint64_t position, struct bytes record);
    void *record_context;
    /* Called whenever wal_durable has grown. */
    void (*on_durable)(void *context);
    void *context;
};

/* Makes an empty log in a new folder. Blocks. */
int wal_create(struct io *io, const char *folder);
/* Reads the log back and cuts off a torn tail. ERR_CORRUPT if anything before the tail is bad or
 * missing, and then nothing is changed. Blocks. */
int wal_open(struct io *io, const struct wal_config *config, struct wal **out);
void wal_free(struct wal *wal);

uint64_t wal_append(struct wal *wal, const ProtobufCMessage *record);
/* Above the position of every record so far, and no higher than that of the next. */
uint64_t wal_end(const struct wal *wal);
/* Records below this position are on disk. */
uint64_t wal_durable(const struct wal *wal);
/* For how long the oldest unsynced batch has waited. */
uint64_t wal_stalled_ms(const struct wal *wal);
/* Follows the last batch with an empty one, so that damage to it cannot pass for a torn write.
 * True once that is on disk. An idle log does this by itself. */
bool wal_conclude(struct wal *wal);

uint64_t wal_segment_start(uint64_t position);
/* The start of the oldest segment that lies within `bytes` of the end; 0 if all do. */
uint64_t wal_position_back(const struct wal *wal, uint64_t bytes);
/* About how much was appended after `position`. */
uint64_t wal_bytes_since(const struct wal *wal, uint64_t position);
/* Gives up the segments that lie wholly below `position`. */
void wal_release(struct wal *wal, uint64_t position);

/* Gets the records one after another, each for bytes_take_sized. */
typedef void (*wal_read_fn)(void *context, uint64_t tag, int rc, struct bytes records);
/* Reads durable records back, on a worker. Fails if one has been released meanwhile. */
void wal_read(struct wal *wal, const uint64_t *positions, size_t count, wal_read_fn done,
              void *context, uint64_t tag);
