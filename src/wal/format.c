#include "format.h"

#include <xxhash.h>

#include "stator/base/invariant.h"

/* "SWL" and the format's version. */
#define BATCH_MAGIC 0x53574c01
#define FLAG_ENDS_SEGMENT 1

enum {
    AT_CHECKSUM = 0,
    AT_MAGIC = 8,
    AT_FLAGS = 12,
    AT_POSITION = 16,
    AT_PREVIOUS = 24,
    AT_LENGTH = 32
};

static uint64_t batch_checksum(const uint8_t *batch, size_t len, uint64_t salt)
{
    return XXH3_64bits_withSeed(batch + AT_MAGIC, len - AT_MAGIC, salt);
}

void batch_encode(uint8_t *batch, struct batch_header *header, uint64_t salt)
{
    store_be32(batch + AT_MAGIC, BATCH_MAGIC);
    store_be32(batch + AT_FLAGS, header->ends_segment ? FLAG_ENDS_SEGMENT : 0);
    store_be64(batch + AT_POSITION, header->position);
    store_be64(batch + AT_PREVIOUS, header->previous);
    store_be64(batch + AT_LENGTH, header->len);
    header->checksum = batch_checksum(batch, header->len, salt);
    store_be64(batch + AT_CHECKSUM, header->checksum);
}

bool batch_decode(struct bytes bytes, uint64_t position, uint64_t salt, struct batch_header *out)
{
    const uint8_t *batch = bytes.data;
    if (bytes.len < WAL_BATCH_HEADER_BYTES || load_be32(batch + AT_MAGIC) != BATCH_MAGIC ||
        load_be64(batch + AT_POSITION) != position)
        return false;
    uint64_t len = load_be64(batch + AT_LENGTH);
    uint64_t checksum = load_be64(batch + AT_CHECKSUM);
    if (len < WAL_BATCH_HEADER_BYTES || len > bytes.len ||
        checksum != batch_checksum(batch, len, salt))
        return false;
    *out = (struct batch_header){
        .position = position,
        .len = (uint32_t)len,
        .ends_segment = load_be32(batch + AT_FLAGS) & FLAG_ENDS_SEGMENT,
        .previous = load_be64(batch + AT_PREVIOUS),
        .checksum = checksum,
    };
    return true;
}

uint64_t batch_successor(const struct batch_header *header)
{
    if (header->ends_segment)
        return position_of(segment_of(header->position) + 1, 0);
    return header->position + roundup(header->len, WAL_BLOCK_BYTES);
}

/* Seeded with the position, so that what a recycled segment held before never passes. */
static uint32_t record_checksum(struct bytes body, uint64_t position)
{
    return (uint32_t)XXH3_64bits_withSeed(body.data, body.len, position);
}

void record_append(struct buffer *batch, uint64_t position, const ProtobufCMessage *record)
{
    size_t len = protobuf_c_message_get_packed_size(record);
    INVARIANT(len <= WAL_RECORD_BYTES_MAX);
    uint8_t *header = buffer_extend(batch, WAL_RECORD_HEADER_BYTES + len);
    uint8_t *body = header + WAL_RECORD_HEADER_BYTES;
    protobuf_c_message_pack(record, body);
    store_be32(header, (uint32_t)len);
    store_be32(header + 4, record_checksum(bytes_of(body, len), position));
}

size_t record_length(const uint8_t *header)
{
    return load_be32(header);
}

bool record_is_intact(const uint8_t *header, struct bytes body, uint64_t position)
{
    return load_be32(header + 4) == record_checksum(body, position);
}
