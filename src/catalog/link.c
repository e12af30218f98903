#include "stator/catalog/link.h"

#include "stator/base/error.h"
#include "stator/base/memory.h"
#include "stator/io/stream.h"

#define REPORT_EVERY_MS 250
#define REPORT_TIMEOUT_MS 1000
#define RETRY_MS_MIN 10

struct target {
    struct metadata_link *link;
    struct rpc_peer *peer;
    struct io_timer timer;
    bool in_flight;
    bool more;
    uint64_t sent_through;
    uint64_t through;
    uint64_t directory_version;
    uint64_t retry_ms;
};

struct metadata_link {
    struct io *io;
    struct rpc *rpc;
    struct metadata_link_hooks hooks;
    uint64_t incarnation;
    size_t count;
    size_t preferred;
    struct target targets[METADATA_DAEMONS_MAX];
};

int metadata_addresses_parse(struct arena *arena, const char *list,
                             const char *out[METADATA_DAEMONS_MAX])
{
    int count = 0;
    for (struct bytes rest = bytes_of_string(list); rest.len > 0; count++) {
        struct io_address parsed;
        const char *address = arena_string(arena, bytes_trim(bytes_take_until(&rest, ',')));
        if (count == METADATA_DAEMONS_MAX || io_address_parse(address, &parsed) < 0)
            return ERR_INVALID;
        out[count] = address;
    }
    return count > 0 ? count : ERR_INVALID;
}

int metadata_link_check(struct io *io, const struct settings *settings)
{
    struct arena arena = {0};
    const char *addresses[METADATA_DAEMONS_MAX];
    int count = metadata_addresses_parse(&arena, settings->metadata, addresses);
    arena_free(&arena);
    if (count < 0)
        io_log(
            io, LOG_ERROR,
            "set --metadata to the metadata daemons' addresses, as HOST:PORT,HOST:PORT,HOST:PORT");
    else if (settings->az[0] == '\0')
        io_log(io, LOG_ERROR, "set --az to the name of this process's availability zone");
    return count < 0 || settings->az[0] == '\0' ? ERR_INVALID : 0;
}

static void on_reply(void *context, uint64_t tag, int rc, const void *message)
{
    struct target *target = context;
    struct metadata_link *link = target->link;
    const Pb__ReportReply *reply = message;
    target->in_flight = false;
    if (rc < 0 || reply->cluster == 0) {
        target->retry_ms = MIN(MAX(target->retry_ms * 3 / 2, RETRY_MS_MIN), REPORT_EVERY_MS);
        io_timer_start(&target->timer, io_jitter(link->io, target->retry_ms));
        return;
    }
    if (rpc_cluster(link->rpc) == 0) {
        if (link->hooks.join != NULL)
            link->hooks.join(link->hooks.context, reply->cluster);
        else
            rpc_join_cluster(link->rpc, reply->cluster);
        target->more |= rpc_cluster(link->rpc) != 0;
        if (target->more)
            metadata_link_report_soon(link);
    }
    for (size_t i = 0; i < reply->n_directory; i++)
        rpc_learn_address(link->rpc, reply->directory[i]->id, reply->directory[i]->address);
    target->retry_ms = 0;
    target->directory_version = reply->directory_version;
    target->through = reply->through;
    if (target->more || reply->through != target->sent_through)
        io_timer_soon(&target->timer);
    else
        io_timer_start(&target->timer, REPORT_EVERY_MS);
}

static void send_report(void *context)
{
    struct target *target = context;
    struct metadata_link *link = target->link;
    target->more = target->in_flight;
    if (target->in_flight)
        return;
    struct arena arena = {0};
    Pb__Report report = PB__REPORT__INIT;
    report.node = (Pb__Node *)rpc_self(link->rpc);
    report.cluster = rpc_cluster(link->rpc);
    report.incarnation = link->incarnation;
    report.since = report.through = target->through;
    report.directory_version = target->directory_version;
    if (link->hooks.fill_report != NULL)
        target->more = link->hooks.fill_report(link->hooks.context, &arena, &report);
    target->in_flight = true;
    target->sent_through = report.through;
    rpc_call(target->peer, RPC_REPORT, &report.base,
             (struct rpc_completion){on_reply, target, 0, REPORT_TIMEOUT_MS});
    arena_free(&arena);
}

void metadata_link_report_soon(struct metadata_link *link)
{
    for (size_t i = 0; i < link->count; i++)
        if (link->targets[i].retry_ms < REPORT_EVERY_MS)
            io_timer_soon(&link->targets[i].timer);
}

struct metadata_link *metadata_link_new(struct io *io, struct rpc *rpc,
                                        const struct settings *settings,
                                        struct metadata_link_hooks hooks)
{
    struct metadata_link *link = NEW(struct metadata_link);
    *link = (struct metadata_link){
        .io = io, .rpc = rpc, .hooks = hooks, .incarnation = io_random_id(io)};
    struct arena arena = {0};
    const char *addresses[METADATA_DAEMONS_MAX];
    for (int i = 0, count = metadata_addresses_parse(&arena, settings->metadata, addresses);
         i < count; i++) {
        struct target *target = &link->targets[link->count++];
        *target = (struct target){.link = link, .peer = rpc_peer_at(rpc, addresses[i])};
        io_timer_init(&target->timer, io, send_report, target);
    }
    arena_free(&arena);
    metadata_link_report_soon(link);
    return link;
}

void metadata_link_free(struct metadata_link *link)
{
    for (size_t i = 0; link != NULL && i < link->count; i++)
        io_timer_cancel(&link->targets[i].timer);
    free(link);
}

struct rpc_peer *metadata_link_peer(const struct metadata_link *link)
{
    return link->targets[link->preferred].peer;
}

void metadata_link_pass_over(struct metadata_link *link, const struct rpc_peer *peer)
{
    if (peer == metadata_link_peer(link))
        link->preferred = (link->preferred + 1) % link->count;
}
