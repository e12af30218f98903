/* Replies that wait, in order, for a slot or a sync. */
#include "internal.h"

void held_replies_add(struct held_replies *queue, uint64_t until, const struct rpc_caller *caller,
                      const ProtobufCMessage *reply, const ProtobufCMessage *in_doubt)
{
    struct held_reply *held = memory_alloc(sizeof *held);
    *held = (struct held_reply){
        .until = until, .caller = *caller, .reply = message_keep(reply), .in_doubt = in_doubt};
    TAILQ_INSERT_TAIL(queue, held, link);
}

static void release(struct held_replies *queue, struct rpc *rpc, uint64_t reached, bool in_doubt)
{
    for (struct held_reply *held = TAILQ_FIRST(queue), *next;
         held != NULL && held->until <= reached; held = next) {
        next = TAILQ_NEXT(held, link);
        if (rpc != NULL)
            rpc_reply(rpc, &held->caller, in_doubt ? held->in_doubt : held->reply);
        TAILQ_REMOVE(queue, held, link);
        message_free(held->reply);
        free(held);
    }
}

void held_replies_send(struct held_replies *queue, struct rpc *rpc, uint64_t reached)
{
    release(queue, rpc, reached, false);
}

void held_replies_abandon(struct held_replies *queue, struct rpc *rpc)
{
    release(queue, rpc, UINT64_MAX, true);
}
