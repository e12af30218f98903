/* Stator.DrainNode: passed on to the active autoadmin. */
#include <inttypes.h>

#include "active_admin.h"
#include "operations.h"

const struct field drain_fields[] = {
    {"Node", JSON_STRING, .required = true, .min = 1, .max = NODE_ID_DIGITS},
    {"Action", JSON_STRING, .required = true, .choices = "START, WATCH, CANCEL"},
    {0},
};

static void answer(struct request *request, const Pb__DrainReply *reply)
{
    buffer_printf(request_output(request),
                  "{\"node\":\"%016" PRIx64 "\",\"draining\":%s,\"empty\":%s,\"replicas\":%" PRIu64
                  ",\"bytes\":%" PRIu64 "}",
                  reply->node->id, reply->node->draining ? "true" : "false",
                  reply->empty ? "true" : "false", reply->replicas, reply->bytes);
    request_succeed(request);
}

static void on_reply(struct request *request, int rc, const void *message)
{
    const Pb__DrainRequest *drain = request->state;
    const Pb__DrainReply *reply = message;
    struct arena *arena = &request->arena;
    Pb__Status status = rc < 0 ? PB__STATUS__STATUS_BUSY : reply->status;
    if (status == PB__STATUS__STATUS_OK && reply->node != NULL)
        answer(request, reply);
    else if (status == PB__STATUS__STATUS_NOT_FOUND)
        request_fail(request, FAILURE(API_NOT_FOUND,
                                      arena_printf(arena, "No storage node's id starts with %s",
                                                   drain->node)));
    else if (status == PB__STATUS__STATUS_CONFLICT)
        request_fail(
            request,
            FAILURE(API_VALIDATION,
                    arena_printf(arena, "Several storage nodes' ids start with %s; give more of it",
                                 drain->node)));
    else if (status == PB__STATUS__STATUS_TOO_FEW_ZONES && reply->node != NULL)
        request_fail(
            request,
            FAILURE(
                API_VALIDATION,
                arena_printf(
                    arena,
                    "Zone %s has no other storage node that is up and not draining; add one first",
                    reply->node->az)));
    else
        request_retry(request, "Autoadmin did not answer in time");
}

void drain_start(struct request *request)
{
    Pb__DrainRequest *drain = ARENA_NEW(&request->arena, Pb__DrainRequest);
    pb__drain_request__init(drain);
    drain->node = arena_string(&request->arena, json_text(request->input, "Node"));
    if (strlen(drain->node) != json_text(request->input, "Node").len) {
        request_fail(request, FAILURE(API_VALIDATION, "A node's id is hexadecimal"));
        return;
    }
    struct bytes action = json_text(request->input, "Action");
    if (bytes_is(action, "START"))
        drain->action = PB__DRAIN_ACTION__DRAIN_ACTION_START;
    else if (bytes_is(action, "CANCEL"))
        drain->action = PB__DRAIN_ACTION__DRAIN_ACTION_CANCEL;
    request->state = drain;
    active_admin_call(request, RPC_DRAIN, &drain->base, CONTROL_TIMEOUT_MS, on_reply);
}
