#include "stator/item/key.h"

#define KEY_TAG 0x10
#define KIND_ITEM 0

void key_append(struct buffer *out, uint64_t table, const uint8_t *hash, struct bytes sort_key)
{
    buffer_append_byte(out, KEY_TAG);
    buffer_append_be64(out, table);
    buffer_append(out, bytes_of(hash, KEY_HASH_BYTES));
    buffer_append_byte(out, KIND_ITEM);
    buffer_append(out, sort_key);
}

void key_append_boundary(struct buffer *out, uint64_t table, uint32_t index, uint32_t count)
{
    buffer_append_byte(out, KEY_TAG);
    buffer_append_be64(out, table);
    if (index == count)
        memset(buffer_extend(out, KEY_HASH_BYTES + 1), 0xff, KEY_HASH_BYTES + 1);
    else if (index > 0)
        buffer_append_be64(out, UINT64_MAX / count * index);
}
