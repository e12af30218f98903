/* A DynamoDB client that behaves like an SDK: it retries a few times under one invocation id. */
#pragma once

#include "stator/item/json.h"
#include "world.h"

enum call_result {
    CALL_SUCCEEDED,
    CALL_REFUSED,  /* It certainly had no effect. */
    CALL_IN_DOUBT, /* It may take effect, now or later. */
};

struct call_outcome {
    enum call_result result;
    bool retried;
    const char *error; /* The name of the last error, if there was one. */
    const struct json *body;
    bool doubted; /* Some attempt was in doubt, whatever the last one says. */
};

/* Goes before the name of an operation of the Streams API. */
#define STREAMS "DynamoDBStreams_20120810."

struct credentials {
    char id[32];
    char secret[64];
};

extern const struct credentials root_key;

struct client;
typedef void (*client_done_fn)(void *context, const struct call_outcome *outcome);

struct client *client_new(struct process *process, client_done_fn done, void *context);
void client_free(struct client *client);
/* From now on it keeps to one zone's router, and gives a request up after a moment. So it is still
 * asking when a deposed leader could answer. */
void client_make_impatient(struct client *client, char zone);
/* From now on it calls the routers of that region, counted from 0. */
void client_set_region(struct client *client, size_t region);
/* From now on it tries again this soon, so that its attempts race through different routers. */
void client_set_timeout(struct client *client, uint64_t timeout_ms);
/* For the calls from now on. `key` must last. */
void client_sign_with(struct client *client, const struct credentials *key);
/* One at a time. The request leaves after `delay_ms`. */
PRINTF_LIKE(4)
void client_call(struct client *client, uint64_t delay_ms, const char *operation, const char *body,
                 ...);
/* Runs the world until the client makes no more calls, which must be soon. */
void client_wait(struct client *client);
/* When the request first left. */
uint64_t client_sent_us(const struct client *client);
