/* Starting, watching and cancelling the drain of a node. The plan does the rest. */
#include "census.h"
#include "internal.h"

static Pb__Status find_node(const struct view *view, const char *prefix, struct node_view **found)
{
    size_t matches = 0;
    MAP_FOREACH (struct node_view, node, &view->nodes) {
        char id[2 * sizeof node->id + 1];
        snprintf(id, sizeof id, "%016" PRIx64, node->id);
        if (bytes_has_prefix(bytes_of_string(id), bytes_of_string(prefix))) {
            *found = node;
            matches++;
        }
    }
    if (matches == 0)
        return PB__STATUS__STATUS_NOT_FOUND;
    return matches == 1 ? PB__STATUS__STATUS_OK : PB__STATUS__STATUS_CONFLICT;
}

/* A node that has lost its disk comes back with a new id, while the old one still looks up. */
static bool may_be_same_machine(const struct node_view *node, const struct node_view *other)
{
    return other == node || (node->up && strcmp(other->node->address, node->node->address) == 0);
}

static bool has_neighbour(const struct view *view, const struct node_view *node)
{
    MAP_FOREACH (const struct node_view, other, &view->nodes) {
        if (!may_be_same_machine(node, other) && other->up && !other->drain_wanted &&
            strcmp(other->node->az, node->node->az) == 0)
            return true;
    }
    return false;
}

static Pb__Status act(struct autoadmin *admin, struct node_view *node, Pb__DrainAction action)
{
    bool starts = action == PB__DRAIN_ACTION__DRAIN_ACTION_START;
    if (starts && !node->drain_wanted && !has_neighbour(&admin->view, node))
        return PB__STATUS__STATUS_TOO_FEW_ZONES;
    if (action != PB__DRAIN_ACTION__DRAIN_ACTION_WATCH)
        node->drain_wanted = starts;
    /* A write that is on its way may say the opposite. */
    if (node->registered && node->draining == node->drain_wanted &&
        (action == PB__DRAIN_ACTION__DRAIN_ACTION_WATCH || admin->mutations.len == 0))
        return PB__STATUS__STATUS_OK;
    steps_hasten(admin);
    io_timer_soon(&admin->timer);
    return PB__STATUS__STATUS_BUSY;
}

static void add_progress(const struct autoadmin *admin, uint64_t node, Pb__DrainReply *reply)
{
    struct census census;
    census_take(&census, &admin->view, io_now_ms(admin->io));
    const struct census_node *counted = map_find_id(&census.nodes, node);
    reply->replicas = counted->replicas;
    reply->bytes = counted->bytes;
    reply->empty = counted->replicas == 0 && view_is_complete(&admin->view);
    census_free(&census);
}

void drain_serve(void *context, const struct rpc_caller *caller, const void *message)
{
    struct autoadmin *admin = context;
    const Pb__DrainRequest *request = message;
    Pb__DrainReply reply = PB__DRAIN_REPLY__INIT;
    struct node_view *node = NULL;
    Pb__Node described;
    reply.status = admin->state == ADMIN_ACTIVE && admin->listed
                       ? find_node(&admin->view, request->node, &node)
                       : PB__STATUS__STATUS_BUSY;
    if (reply.status == PB__STATUS__STATUS_OK) {
        reply.status = act(admin, node, request->action);
        described = *node->node;
        described.draining = node->draining;
        reply.node = &described;
    }
    if (reply.status == PB__STATUS__STATUS_OK)
        add_progress(admin, node->id, &reply);
    rpc_reply(admin->rpc, caller, &reply.base);
}
