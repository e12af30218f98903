#include "stator/base/buffer.h"

#include <stdio.h>

#include "stator/base/invariant.h"
#include "stator/base/memory.h"

#define CAPACITY_MIN 64
#define CAPACITY_KEPT_MAX (256 * KIB)

uint8_t *buffer_reserve(struct buffer *buffer, size_t count)
{
    if (buffer->data == NULL || count > buffer->capacity - buffer->len) {
        size_t doubled = MAX(2 * buffer->capacity, CAPACITY_MIN);
        buffer->capacity = MAX(doubled, buffer->len + count);
        buffer->data = memory_realloc(buffer->data, buffer->capacity);
    }
    return buffer->data + buffer->len;
}

uint8_t *buffer_extend(struct buffer *buffer, size_t count)
{
    uint8_t *room = buffer_reserve(buffer, count);
    buffer->len += count;
    return room;
}

void buffer_append(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.len > 0)
        memcpy(buffer_extend(buffer, bytes.len), bytes.data, bytes.len);
}

void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_extend(buffer, 1) = byte;
}

void buffer_append_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, bytes_of_string(text));
}

void buffer_append_be64(struct buffer *buffer, uint64_t value)
{
    store_be64(buffer_extend(buffer, sizeof value), value);
}

void buffer_append_hex(struct buffer *buffer, struct bytes bytes)
{
    uint8_t *to = buffer_extend(buffer, 2 * bytes.len);
    for (size_t i = 0; i < bytes.len; i++) {
        *to++ = "0123456789abcdef"[bytes.data[i] >> 4];
        *to++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
}

void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append_byte(buffer, (uint8_t)(value | 0x80));
    buffer_append_byte(buffer, (uint8_t)value);
}

void buffer_append_sized(struct buffer *buffer, struct bytes bytes)
{
    buffer_append_varint(buffer, bytes.len);
    buffer_append(buffer, bytes);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *to = (char *)buffer_reserve(buffer, CAPACITY_MIN);
    size_t room = buffer->capacity - buffer->len;
    int len = vsnprintf(to, room, format, arguments);
    INVARIANT(len >= 0);
    if ((size_t)len >= room)
        vsnprintf((char *)buffer_reserve(buffer, (size_t)len + 1), (size_t)len + 1, format, again);
    va_end(again);
    buffer->len += (size_t)len;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_assign(struct buffer *buffer, struct bytes bytes)
{
    buffer->len = 0;
    buffer_append(buffer, bytes);
}

const char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

void buffer_consume(struct buffer *buffer, size_t count)
{
    INVARIANT(count <= buffer->len);
    if (count == buffer->len) {
        buffer_clear(buffer);
    } else if (count > 0) {
        buffer->len -= count;
        memmove(buffer->data, buffer->data + count, buffer->len);
    }
}

void buffer_clear(struct buffer *buffer)
{
    if (buffer->capacity > CAPACITY_KEPT_MAX)
        buffer_free(buffer);
    buffer->len = 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
