/* Protobuf messages in and out of buffers and arenas. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "stator/base/arena.h"
#include "stator/base/buffer.h"

/* Appends the encoding of `message`. */
void message_pack(struct buffer *buffer, const ProtobufCMessage *message);
struct bytes message_pack_in(struct arena *arena, const ProtobufCMessage *message);
/* NULL if `bytes` is malformed. Absent submessages are NULL, so check those before use. */
void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                     struct bytes bytes);
void *message_clone(struct arena *arena, const ProtobufCMessage *message);

/* A message that owns its memory, for those kept long. Free it with message_free. */
void *message_keep(const ProtobufCMessage *message);
void message_free(void *message);

static inline ProtobufCBinaryData pb_of(struct bytes bytes)
{
    return (ProtobufCBinaryData){.len = bytes.len, .data = (uint8_t *)bytes.data};
}

static inline struct bytes bytes_of_pb(ProtobufCBinaryData field)
{
    return bytes_of(field.data, field.len);
}
