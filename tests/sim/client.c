#include "client.h"

#include <inttypes.h>

#include "load/signer.h"
#include "network.h"

#define ATTEMPTS_MAX 3
#define TIMEOUT_MS 3000
#define IMPATIENT_TIMEOUT_MS 60
#define PROGRESS_MS_MAX 30000
#define REQUEST_LINE "POST / HTTP/1.1\r\n"

const struct credentials root_key = {"ROOT", "secret"};

struct client {
    struct process *process;
    client_done_fn done;
    void *context;
    struct io_stream *stream;
    struct io_timer send_timer;
    struct io_timer timeout;
    struct json_parser *parser;
    struct buffer request;
    struct buffer response;
    char zone; /* Set if it is impatient. */
    size_t region;
    const struct credentials *key; /* NULL if it does not sign. */
    uint64_t timeout_ms;
    int attempts;
    bool in_doubt;
    uint64_t sent_us;
};

static void disconnect(struct client *client)
{
    if (client->stream != NULL)
        io_stream_abort(client->stream);
    client->stream = NULL;
}

static void conclude(struct client *client, int status, const struct json *body)
{
    io_timer_cancel(&client->timeout);
    const char *type = strchr((const char *)json_text(body, "__type").data, '#');
    client->in_doubt |= status == 0 || status == 500;
    if (status != 200 && status != 400 && client->attempts < ATTEMPTS_MAX && !client->zone) {
        disconnect(client);
        io_timer_start(&client->send_timer, world_between(client->process->world, 1, 50));
        return;
    }
    struct call_outcome outcome = {client->in_doubt ? CALL_IN_DOUBT : CALL_REFUSED,
                                   client->attempts > 1, type ? type + 1 : "", body,
                                   client->in_doubt};
    if (status == 200)
        outcome.result = CALL_SUCCEEDED;
    client->done(client->context, &outcome);
}

static void on_data(void *context, struct bytes data)
{
    struct client *client = context;
    buffer_append(&client->response, data);
    const char *text = buffer_string(&client->response);
    const char *body = strstr(text, "\r\n\r\n");
    const char *length = strstr(text, "Content-Length: ");
    if (body == NULL || strlen(body + 4) < strtoul(length + strlen("Content-Length: "), NULL, 10))
        return;
    struct arena arena = {0};
    const char *why = NULL;
    /* Changes of tags are answered with no body at all. */
    const struct json *parsed =
        json_parse(client->parser, &arena, bytes_of_string(body[4] ? body + 4 : "{}"), &why);
    if (parsed == NULL)
        world_fail(client->process->world, "a response is not JSON: %s", text);
    conclude(client, (int)strtol(text + strlen("HTTP/1.1 "), NULL, 10), parsed);
    arena_free(&arena);
}

static void on_silence(void *context)
{
    struct client *client = context;
    disconnect(client);
    conclude(client, 0, NULL);
}

static void on_ended(void *context)
{
    struct client *client = context;
    if (client->timeout.armed)
        on_silence(client);
    else
        disconnect(client);
}

static void send_request(void *context)
{
    static const struct io_stream_handler handler = {.on_data = on_data, .on_ended = on_ended};
    struct client *client = context;
    struct world *world = client->process->world;
    if (world_one_in(world, 50))
        disconnect(client);
    if (client->stream == NULL) {
        char address[32];
        snprintf(address, sizeof address, "router-%c1:%d",
                 client->zone ? client->zone
                              : (int)(world_between(world, 'a', 'c') + 3 * client->region),
                 HTTP_PORT);
        client->stream = io_connect(&client->process->io, address, &handler, client);
    }
    if (client->attempts++ == 0)
        client->sent_us = world->now_us;
    buffer_clear(&client->response);
    buffer_append(io_stream_output(client->stream), buffer_bytes(&client->request));
    io_timer_start(&client->timeout, client->timeout_ms);
}

static void write_request(struct client *client, const char *operation, struct bytes body)
{
    struct buffer plain = {0};
    if (client->key != NULL) {
        struct signer *signer = signer_new("sim", "sim", client->key->id, client->key->secret);
        signer_append_request(signer, io_wall_ms(&client->process->io), operation, body, &plain);
        signer_free(signer);
    } else {
        buffer_printf(&plain, REQUEST_LINE "X-Amz-Target: %s%s\r\nContent-Length: %zu\r\n\r\n",
                      strchr(operation, '.') ? "" : "DynamoDB_20120810.", operation, body.len);
        buffer_append(&plain, body);
    }
    buffer_printf(&client->request, REQUEST_LINE "amz-sdk-invocation-id: %" PRIx64 "\r\n",
                  prng_next(&client->process->world->prng));
    buffer_append(&client->request, bytes_skip(buffer_bytes(&plain), strlen(REQUEST_LINE)));
    buffer_free(&plain);
}

void client_call(struct client *client, uint64_t delay_ms, const char *operation, const char *body,
                 ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, body);
    buffer_vprintf(&text, body, arguments);
    va_end(arguments);
    /* Bodies are written with single quotes, to be readable. */
    for (size_t i = 0; i < text.len; i++)
        text.data[i] = text.data[i] == '\'' ? '"' : text.data[i];
    buffer_clear(&client->request);
    write_request(client, operation, buffer_bytes(&text));
    buffer_free(&text);
    client->attempts = 0;
    client->in_doubt = false;
    io_timer_start(&client->send_timer, delay_ms);
    process_wake(client->process);
}

void client_make_impatient(struct client *client, char zone)
{
    if (client->zone != 0 && client->zone != zone)
        disconnect(client);
    client->zone = zone;
    client->timeout_ms = IMPATIENT_TIMEOUT_MS;
}

void client_set_region(struct client *client, size_t region)
{
    if (region != client->region)
        disconnect(client);
    client->region = region;
}

void client_sign_with(struct client *client, const struct credentials *key)
{
    client->key = key;
}

void client_set_timeout(struct client *client, uint64_t timeout_ms)
{
    client->timeout_ms = timeout_ms;
}

static bool is_idle(void *context)
{
    const struct client *client = context;
    return !client->send_timer.armed && !client->timeout.armed;
}

void client_wait(struct client *client)
{
    struct world *world = client->process->world;
    if (!world_run(world, PROGRESS_MS_MAX, is_idle, client))
        world_fail(world, "progress: this still fails, long after the last fault: %s",
                   buffer_string(&client->request));
}

uint64_t client_sent_us(const struct client *client)
{
    return client->sent_us;
}

struct client *client_new(struct process *process, client_done_fn done, void *context)
{
    struct client *client = NEW(struct client);
    *client = (struct client){.process = process,
                              .done = done,
                              .context = context,
                              .key = process->world->checks_keys ? &root_key : NULL,
                              .timeout_ms = TIMEOUT_MS,
                              .parser = json_parser_new()};
    io_timer_init(&client->send_timer, &process->io, send_request, client);
    io_timer_init(&client->timeout, &process->io, on_silence, client);
    return client;
}

void client_free(struct client *client)
{
    disconnect(client);
    io_timer_cancel(&client->send_timer);
    io_timer_cancel(&client->timeout);
    json_parser_free(client->parser);
    buffer_free(&client->request);
    buffer_free(&client->response);
    free(client);
}
