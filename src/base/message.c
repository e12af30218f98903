#include "stator/base/message.h"

#include "stator/base/invariant.h"

void message_pack(struct buffer *buffer, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, buffer_extend(buffer, size));
}

struct bytes message_pack_in(struct arena *arena, const ProtobufCMessage *message)
{
    uint8_t *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message));
    return bytes_of(data, protobuf_c_message_pack(message, data));
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void leave_to_arena(void *arena, void *piece)
{
    (void)arena;
    (void)piece;
}

void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                     struct bytes bytes)
{
    ProtobufCAllocator allocator = {allocate, leave_to_arena, arena};
    return protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
}

void *message_clone(struct arena *arena, const ProtobufCMessage *message)
{
    void *clone = message_unpack(arena, message->descriptor, message_pack_in(arena, message));
    INVARIANT(clone != NULL);
    return clone;
}

void *message_keep(const ProtobufCMessage *message)
{
    struct buffer packed = {0};
    message_pack(&packed, message);
    void *kept = protobuf_c_message_unpack(message->descriptor, NULL, packed.len, packed.data);
    INVARIANT(kept != NULL);
    buffer_free(&packed);
    return kept;
}

void message_free(void *message)
{
    if (message != NULL)
        protobuf_c_message_free_unpacked(message, NULL);
}
