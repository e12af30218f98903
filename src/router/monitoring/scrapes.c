/* Prometheus's pages. A router is the only daemon that speaks HTTP, so it relays the others'
 * metrics, and only to and from nodes that metadata has listed.
 *
 *   /metrics            our own
 *   /metrics?node=ID    any daemon's
 *   /metrics/targets    the daemons, for HTTP service discovery */
#include <inttypes.h>
#include <openssl/crypto.h>

#include "console/console.h"
#include "headers.h"
#include "monitor.h"
#include "response.h"
#include "stator/base/error.h"
#include "stator/rpc/scrape.h"

#define EXPOSITION_HEADERS "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
#define FLEET_FRESH_MS 5000
#define FLEET_ATTEMPTS 3
#define NODE_TIMEOUT_MS 3000

struct scrape {
    uint64_t node; /* 0 for the list of targets. */
    const char *host;
};

static void end_with_text(struct request *request, int status, const char *text)
{
    response_send_text(request, status, text);
    request_free(request);
}

static void end_with_page(struct request *request, const char *headers, struct bytes page)
{
    response_send_page(request, 200, headers, page);
    request_free(request);
}

static void append_target(struct buffer *out, const char *host, const Pb__Node *node)
{
    json_append_separator(out);
    buffer_append_string(out, "{\"targets\":[");
    json_append_string(out, bytes_of_string(host));
    buffer_printf(out, "],\"labels\":{\"__param_node\":\"%016" PRIx64 "\",\"role\":\"%s\",\"az\":",
                  node->id, rpc_role_name(node->role));
    json_append_string(out, bytes_of_string(node->az));
    json_append_member(out, "instance", node->address);
    buffer_append_string(out, "}}");
}

static void list_targets(struct request *request, const Pb__FleetReply *fleet)
{
    const struct scrape *scrape = request->state;
    struct buffer *out = request_output(request);
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < fleet->n_nodes; i++) {
        const Pb__Node *node = fleet->nodes[i];
        /* A node that is down for good, or replaced at its address, would be a target for ever. */
        if (node->up)
            append_target(out, scrape->host, node);
    }
    buffer_append_byte(out, ']');
    end_with_page(request, "Content-Type: application/json\r\n", buffer_bytes(out));
}

static void on_page(struct request *request, int rc, const void *message)
{
    const Pb__MetricsPage *page = message;
    if (rc < 0)
        end_with_text(
            request, 503,
            arena_printf(&request->arena, "no answer from the node: %s\n", error_text(rc)));
    else
        end_with_page(request, EXPOSITION_HEADERS, bytes_of_pb(page->text));
}

static const Pb__Node *find_node(const Pb__FleetReply *fleet, uint64_t id)
{
    for (size_t i = 0; fleet != NULL && i < fleet->n_nodes; i++)
        if (fleet->nodes[i]->id == id)
            return fleet->nodes[i];
    return NULL;
}

static void answer(struct request *request)
{
    const struct scrape *scrape = request->state;
    struct router *router = request->router;
    const Pb__FleetReply *fleet = router->monitor->fleet;
    const Pb__Node *node = find_node(fleet, scrape->node);
    if (fleet == NULL) {
        end_with_text(request, 503, "no metadata daemon answers\n");
    } else if (scrape->node == 0) {
        list_targets(request, fleet);
    } else if (node == NULL) {
        end_with_text(request, 404, "there is no such node; /metrics/targets lists them\n");
    } else {
        Pb__Empty question = PB__EMPTY__INIT;
        rpc_learn_address(router->rpc, node->id, node->address);
        request_call(request, rpc_peer_of(router->rpc, node->id, RPC_LANE_BULK), RPC_METRICS,
                     &question.base, NODE_TIMEOUT_MS, on_page);
    }
}

static void ask_for_fleet(struct request *request);

static void on_fleet(struct request *request, int rc, const void *message)
{
    struct router *router = request->router;
    const Pb__FleetReply *fleet = message;
    if (rc == 0 && fleet->status == PB__STATUS__STATUS_OK) {
        message_free(router->monitor->fleet);
        router->monitor->fleet = message_keep(&fleet->base);
        router->monitor->fleet_ms = io_now_ms(router->io);
        answer(request);
        return;
    }
    metadata_link_pass_over(router->link, request->metadata_asked);
    /* Only the leader is asked, as a daemon that has just started knows few nodes. */
    (++request->retries < FLEET_ATTEMPTS ? ask_for_fleet : answer)(request);
}

static void ask_for_fleet(struct request *request)
{
    request_ask_for_nodes(request, on_fleet);
}

/* Whether the caller may see tables' names and other nodes. */
static bool is_trusted(const struct request *request)
{
    const struct settings *settings = request->router->settings;
    struct bytes token = bytes_of_string(settings->metrics_token);
    if (token.len == 0)
        return settings->access_key_id[0] == '\0' &&
               (setting_is(settings->allow_anonymous, "yes") ||
                console_names_loopback(http_header(request->http, "host")));
    struct bytes given = http_header(request->http, "authorization");
    return bytes_is(bytes_take_until(&given, ' '), "Bearer") && given.len == token.len &&
           CRYPTO_memcmp(given.data, token.data, token.len) == 0;
}

/* 0 unless the query is `node=ID`. */
static uint64_t parse_node(struct arena *arena, struct bytes query)
{
    if (!bytes_is(bytes_take_until(&query, '='), "node") || query.len != NODE_ID_DIGITS)
        return 0;
    const char *id = arena_string(arena, query);
    return strspn(id, "0123456789abcdef") == NODE_ID_DIGITS ? strtoull(id, NULL, 16) : 0;
}

static void serve_cluster(struct request *request, uint64_t node)
{
    struct router *router = request->router;
    struct scrape *scrape = request->state = ARENA_NEW(&request->arena, struct scrape);
    scrape->node = node;
    scrape->host = header_printable(&request->arena, http_header(request->http, "host"));
    bool is_fresh = find_node(router->monitor->fleet, node) != NULL &&
                    io_now_ms(router->io) < router->monitor->fleet_ms + FLEET_FRESH_MS;
    (is_fresh ? answer : ask_for_fleet)(request);
}

bool scrapes_serve(struct request *request)
{
    struct bytes query = request->http->target;
    struct bytes path = bytes_take_until(&query, '?');
    bool lists = bytes_is(path, "/metrics/targets");
    if (!lists && !bytes_is(path, "/metrics"))
        return false;
    /* These pages are for Prometheus, and no web page may read them. */
    request->cross_origin = false;
    bool trusted = is_trusted(request);
    bool own = !lists && query.len == 0;
    uint64_t node = lists ? 0 : parse_node(&request->arena, query);
    if (!trusted && (!own || http_header(request->http, "authorization").data != NULL)) {
        response_send_page(
            request, 401, "Content-Type: text/plain\r\nWWW-Authenticate: Bearer\r\n",
            BYTES("set metrics_token on the routers, and send it as a bearer token\n"));
        request_free(request);
    } else if (own) {
        scrape_render(request->router->rpc, trusted, request_output(request));
        end_with_page(request, EXPOSITION_HEADERS, buffer_bytes(&request->router->output));
    } else if (!lists && node == 0) {
        end_with_text(request, 400, "expected ?node=ID, with an id from `stator status`\n");
    } else {
        serve_cluster(request, node);
    }
    return true;
}
