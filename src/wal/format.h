/* Positions, batches and records as they lie in a segment file. */
#pragma once

#include "stator/base/message.h"

#define WAL_BLOCK_BYTES ((uint64_t)4096)
#define WAL_BATCH_HEADER_BYTES 40
#define WAL_RECORD_HEADER_BYTES 8
#define WAL_RECORD_BYTES_MAX (32 * MIB)

static inline uint64_t position_of(uint64_t segment, uint64_t offset)
{
    return segment << 32 | offset;
}

static inline uint64_t segment_of(uint64_t position)
{
    return position >> 32;
}

static inline uint64_t offset_of(uint64_t position)
{
    return position & UINT32_MAX;
}

struct batch_header {
    uint64_t position;
    uint32_t len; /* With the header, without the padding. */
    bool ends_segment;
    uint64_t previous; /* The checksum of the batch before. */
    uint64_t checksum;
};

/* Fills in the header at the start of `batch`, and sets its checksum. */
void batch_encode(uint8_t *batch, struct batch_header *header, uint64_t salt);
/* Whether `bytes` begins with a whole batch that was written at `position`. */
bool batch_decode(struct bytes bytes, uint64_t position, uint64_t salt, struct batch_header *out);
/* Where the batch after this one starts. */
uint64_t batch_successor(const struct batch_header *header);

void record_append(struct buffer *batch, uint64_t position, const ProtobufCMessage *record);
size_t record_length(const uint8_t *header);
bool record_is_intact(const uint8_t *header, struct bytes body, uint64_t position);
