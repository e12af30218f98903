/* Drives Stator as an SDK would: a keep-alive HTTP connection for each client, and signed PutItem
 * and strong GetItem requests on the table "bench", whose key is the string "pk". */
#include <llhttp.h>

#include "load.h"
#include "signer.h"
#include "stator/base/memory.h"
#include "stator/io/stream.h"

struct connection {
    struct io_stream *stream;           /* NULL until a request needs it. */
    const struct load_request *request; /* NULL while idle. */
    llhttp_t parser;
    struct buffer reply;
    bool reply_is_whole;
};

struct dynamodb {
    struct io *io;
    const char *address;
    struct signer *signer;
    struct buffer body;
    struct connection connections[LOAD_CLIENTS];
};

static int on_body(llhttp_t *parser, const char *data, size_t len)
{
    buffer_append(&CONTAINER_OF(parser, struct connection, parser)->reply, bytes_of(data, len));
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    CONTAINER_OF(parser, struct connection, parser)->reply_is_whole = true;
    return 0;
}

static const llhttp_settings_t parser_settings = {.on_body = on_body,
                                                  .on_message_complete = on_message_complete};

static void drop(struct connection *connection, const char *problem)
{
    const struct load_request *request = connection->request;
    io_stream_abort(connection->stream);
    connection->stream = NULL;
    connection->request = NULL;
    if (request != NULL)
        load_fail(request, problem, BYTES(""));
}

static void on_data(void *context, struct bytes data)
{
    struct connection *connection = context;
    const struct load_request *request = connection->request;
    if (request == NULL ||
        llhttp_execute(&connection->parser, (const char *)data.data, data.len) != HPE_OK) {
        drop(connection, "the reply is not HTTP");
        return;
    }
    if (!connection->reply_is_whole)
        return;
    connection->request = NULL;
    if (connection->parser.status_code == 200)
        load_answer(request, buffer_bytes(&connection->reply));
    else
        load_fail(request, "the status is not 200:", buffer_bytes(&connection->reply));
}

static void on_ended(void *connection)
{
    drop(connection, "the connection ended");
}

static const struct io_stream_handler handler = {.on_data = on_data, .on_ended = on_ended};

static void write_body(struct buffer *body, const struct load_request *request)
{
    buffer_assign(body, BYTES("{\"TableName\":\"bench\","));
    buffer_append_string(body, request->is_put ? "\"Item\"" : "\"ConsistentRead\":true,\"Key\"");
    buffer_append_string(body, ":{\"pk\":{\"S\":\"");
    buffer_append(body, request->key);
    if (request->is_put) {
        buffer_append_string(body, "\"},\"v\":{\"S\":\"");
        buffer_append(body, request->value);
    }
    buffer_append_string(body, "\"}}}");
}

static void dynamodb_send(void *state, const struct load_request *request)
{
    struct dynamodb *dynamodb = state;
    struct connection *connection = &dynamodb->connections[request->client];
    if (connection->stream == NULL) {
        connection->stream = io_connect(dynamodb->io, dynamodb->address, &handler, connection);
        llhttp_init(&connection->parser, HTTP_RESPONSE, &parser_settings);
    }
    connection->request = request;
    connection->reply_is_whole = false;
    buffer_clear(&connection->reply);
    write_body(&dynamodb->body, request);
    signer_append_request(dynamodb->signer, io_wall_ms(dynamodb->io),
                          request->is_put ? "PutItem" : "GetItem", buffer_bytes(&dynamodb->body),
                          io_stream_output(connection->stream));
}

static const char *key_part(const char *variable)
{
    const char *value = getenv(variable);
    return value != NULL ? value : "local";
}

static void *dynamodb_open(struct io *io, const char *address)
{
    struct dynamodb *dynamodb = NEW(struct dynamodb);
    dynamodb->io = io;
    dynamodb->address = address;
    dynamodb->signer =
        signer_new(address, key_part("STATOR_ACCESS_KEY_ID"), key_part("STATOR_SECRET_ACCESS_KEY"));
    return dynamodb;
}

static void dynamodb_close(void *state)
{
    struct dynamodb *dynamodb = state;
    for (size_t i = 0; i < LOAD_CLIENTS; i++) {
        if (dynamodb->connections[i].stream != NULL)
            io_stream_close(dynamodb->connections[i].stream);
        buffer_free(&dynamodb->connections[i].reply);
    }
    signer_free(dynamodb->signer);
    buffer_free(&dynamodb->body);
    free(dynamodb);
}

const struct driver dynamodb_driver = {"stator", dynamodb_open, dynamodb_send, dynamodb_close};
