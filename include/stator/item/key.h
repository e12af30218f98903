/* Stored keys: a tag, the table's id, the hash of the partition key, a byte that is 0 for the item
 * itself (others are kept for local indexes), and the body of the sort key. */
#pragma once

#include "stator/base/buffer.h"

#define KEY_HASH_BYTES 16
#define KEY_PARTITION_BYTES_MAX 2048
#define KEY_SORT_BYTES_MAX 1024

/* `hash` is the start of SHA-256 over the table's salt and the body of the partition key. */
void key_append(struct buffer *out, uint64_t table, const uint8_t *hash, struct bytes sort_key);
/* Where the part at `index` starts, of `count` equal ones. Index `count` gives the table's end. */
void key_append_boundary(struct buffer *out, uint64_t table, uint32_t index, uint32_t count);
