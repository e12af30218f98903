/* A growing run of bytes. A zeroed buffer is empty and ready; growth moves `data`. */
#pragma once

#include <stdarg.h>

#include "stator/base/bytes.h"
#include "stator/base/macros.h"

struct buffer {
    uint8_t *data;
    size_t len;
    size_t capacity;
};

/* Makes room for `count` more bytes and returns where they go; the length does not change. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t count);
/* Lengthens the buffer by `count` bytes for the caller to fill. */
uint8_t *buffer_extend(struct buffer *buffer, size_t count);
void buffer_append(struct buffer *buffer, struct bytes bytes);
void buffer_append_byte(struct buffer *buffer, uint8_t byte);
void buffer_append_string(struct buffer *buffer, const char *text);
void buffer_append_be64(struct buffer *buffer, uint64_t value);
void buffer_append_hex(struct buffer *buffer, struct bytes bytes);
void buffer_append_varint(struct buffer *buffer, uint64_t value);
/* A varint length, then the bytes; bytes_take_sized reads it back. */
void buffer_append_sized(struct buffer *buffer, struct bytes bytes);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);
void buffer_assign(struct buffer *buffer, struct bytes bytes);
/* The contents as a C string, valid until the next change. */
const char *buffer_string(struct buffer *buffer);
/* Drops the first `count` bytes. */
void buffer_consume(struct buffer *buffer, size_t count);
/* Empties the buffer, and gives back the memory if one large use had grown it. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return bytes_of(buffer->data, buffer->len);
}
