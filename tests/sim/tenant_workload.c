#include "tenant_workload.h"

#include <inttypes.h>

#include "workload.h"

#define ZONES 3
#define ACCOUNTS 2
#define PROBERS 9
#define KEYS_MAX 2048
#define RECENT_KEYS 8
#define LIVE_KEYS_MAX 4
#define FOLLOW_US (5000 * US_PER_MS)
#define TIMEOUT_MS 3000
#define NEVER UINT64_MAX
#define UNKNOWN_KEY "UnrecognizedClientException"
#define ITEM_KEY "'p':{'S':'p'},'s':{'S':'s'}"
#define OWNED ",'v':{'S':'%d/%" PRIu64 "'}"
#define DENY_ALL                                                                                 \
    "{\\'Statement\\':{\\'Effect\\':\\'Deny\\',\\'Principal\\':\\'*\\',\\'Action\\':\\'*\\',\\'" \
    "Resource\\':\\'*\\'}}"

struct key {
    struct credentials credentials;
    int account; /* From 1, which is also its id. */
    uint64_t made_us, revoking_us, revoked_us;
    /* By router: when it was first seen to take the key, and then to refuse it. */
    uint64_t taken_us[ZONES], dropped_us[ZONES];
};

enum probe {
    PROBE_GET,
    PROBE_SELECT,
    PROBE_READ_BOTH,
    PROBE_WRITE_BOTH,
    PROBE_OTHER_ACCOUNT, /* This and the next must never succeed. */
    PROBE_GUARDED,
};

struct actor {
    struct tenant_workload *workload;
    struct client *client;
    int zone;
    struct key *key;
    enum probe probe;
};

struct tenant_workload {
    struct world *world;
    struct process *clients;
    struct actor operator, probers[PROBERS];
    struct key keys[KEYS_MAX]; /* First come one for each account, which are never revoked. */
    size_t key_count, next_to_revoke;
    size_t first_churned; /* A key that was live when the last long run of changes began. */
    int new_key_account;
    size_t changes, changes_wanted;
    bool expects_calm, stopping;
    uint64_t calm_us;
    uint64_t served, refused_revoked, longest_lag_us;
};

static bool is_overdue(const struct tenant_workload *workload, uint64_t since_us, uint64_t sent_us)
{
    since_us = MAX(since_us, workload->calm_us);
    return since_us != NEVER && sent_us > since_us + FOLLOW_US;
}

static void check_taken(struct actor *prober)
{
    struct tenant_workload *workload = prober->workload;
    struct key *key = prober->key;
    uint64_t sent_us = client_sent_us(prober->client);
    uint64_t since_us = MAX(key->revoked_us, workload->calm_us);
    if (sent_us > key->dropped_us[prober->zone])
        world_fail(workload->world, "revocation: router %d took %s after it had dropped it",
                   prober->zone, key->credentials.id);
    if (is_overdue(workload, key->revoked_us, sent_us))
        world_fail(workload->world, "revocation: router %d still takes %s after 5 s", prober->zone,
                   key->credentials.id);
    if (sent_us > since_us)
        workload->longest_lag_us = MAX(workload->longest_lag_us, sent_us - since_us);
    key->taken_us[prober->zone] = MIN(key->taken_us[prober->zone], workload->world->now_us);
    workload->served++;
}

static void check_unknown(struct actor *prober)
{
    struct tenant_workload *workload = prober->workload;
    struct key *key = prober->key;
    uint64_t sent_us = client_sent_us(prober->client);
    bool was_taken = sent_us > key->taken_us[prober->zone];
    if (key->revoking_us == NEVER && (was_taken || is_overdue(workload, key->made_us, sent_us)))
        world_fail(workload->world, "keys: router %d refuses the live key %s", prober->zone,
                   key->credentials.id);
    if (was_taken)
        key->dropped_us[prober->zone] = MIN(key->dropped_us[prober->zone], workload->world->now_us);
    workload->refused_revoked += key->revoked_us != NEVER;
}

/* Returns its value, which begins with the account that wrote it. */
static struct bytes check_item(const struct actor *prober, const struct json *item)
{
    if (item != NULL && workload_number(json_member(item, "v")) != (uint64_t)prober->key->account)
        world_fail(prober->workload->world, "isolation: account %d read another's item",
                   prober->key->account);
    return json_text(json_member(item, "v"), "S");
}

static void check_answer(const struct actor *prober, const struct json *body)
{
    const struct world *world = prober->workload->world;
    const struct json *items = json_member(body, "Items");
    const struct json *both = json_member(body, "Responses");
    if (prober->probe >= PROBE_OTHER_ACCOUNT)
        world_fail(world, "isolation: %s reached a table that is closed to it",
                   prober->key->credentials.id);
    check_item(prober,
               items != NULL && items->count > 0 ? items->children : json_member(body, "Item"));
    if (both != NULL && !bytes_equal(check_item(prober, json_member(&both->children[0], "Item")),
                                     check_item(prober, json_member(&both->children[1], "Item"))))
        world_fail(world, "atomicity: half of a transaction shows in account %d",
                   prober->key->account);
}

static struct key *pick_key(struct tenant_workload *workload)
{
    struct world *world = workload->world;
    size_t last = workload->key_count - 1;
    /* A router that missed that run must drop it too, and it is one key among hundreds. */
    if (world_one_in(world, 10))
        return &workload->keys[workload->first_churned];
    if (world_one_in(world, 3))
        return &workload
                    ->keys[world_between(world, 0, world_one_in(world, 2) ? last : ACCOUNTS - 1)];
    return &workload->keys[last - world_between(world, 0, MIN(last, RECENT_KEYS))];
}

static void send_probe(struct actor *prober)
{
    struct world *world = prober->workload->world;
    struct client *client = prober->client;
    uint64_t delay_ms = world_between(world, 1, 60);
    prober->key = pick_key(prober->workload);
    prober->probe = (enum probe)world_between(world, PROBE_GET, PROBE_GUARDED);
    int account = prober->key->account;
    client_sign_with(client, &prober->key->credentials);
    switch (prober->probe) {
    case PROBE_GET:
    case PROBE_GUARDED:
        client_call(client, delay_ms, "GetItem", "{'TableName':'%s','Key':{" ITEM_KEY "}}",
                    prober->probe == PROBE_GET ? "one" : "guarded");
        break;
    case PROBE_SELECT:
        client_call(client, delay_ms, "ExecuteStatement", "{'Statement':'SELECT * FROM two'}");
        break;
    case PROBE_READ_BOTH:
        client_call(client, delay_ms, "TransactGetItems",
                    "{'TransactItems':[{'Get':{'TableName':'one','Key':{" ITEM_KEY
                    "}}},{'Get':{'TableName':'two','Key':{" ITEM_KEY "}}}]}");
        break;
    case PROBE_WRITE_BOTH:
        client_call(client, delay_ms, "TransactWriteItems",
                    "{'TransactItems':[{'Put':{'TableName':'one','Item':{" ITEM_KEY OWNED
                    "}}},{'Put':{'TableName':'two','Item':{" ITEM_KEY OWNED "}}}]}",
                    account, world->now_us, account, world->now_us);
        break;
    default:
        client_call(client, delay_ms, "Scan",
                    "{'TableName':'arn:aws:dynamodb:sim:%012d:table/one'}", ACCOUNTS + 1 - account);
    }
}

static void on_probed(void *context, const struct call_outcome *outcome)
{
    struct actor *prober = context;
    if (outcome->result == CALL_SUCCEEDED) {
        check_answer(prober, outcome->body);
        check_taken(prober);
    } else if (strcmp(outcome->error, UNKNOWN_KEY) == 0) {
        check_unknown(prober);
    } else if (prober->probe < PROBE_OTHER_ACCOUNT) {
        workload_check_error(prober->workload->world, outcome);
    }
    if (!prober->workload->stopping)
        send_probe(prober);
}

static void keep_to_zone(struct actor *actor, int zone)
{
    actor->zone = zone;
    client_make_impatient(actor->client, (char)('a' + zone));
    client_set_timeout(actor->client, TIMEOUT_MS);
}

static void send_change(struct tenant_workload *workload)
{
    struct world *world = workload->world;
    struct actor *actor = &workload->operator;
    bool hurries = workload->changes < workload->changes_wanted;
    uint64_t delay_ms = hurries ? 1 : world_between(world, 50, 900);
    keep_to_zone(actor, hurries ? 0 : (int)world_between(world, 0, ZONES - 1));
    actor->key = NULL;
    if (workload->key_count < workload->next_to_revoke + LIVE_KEYS_MAX) {
        workload->new_key_account = 1 + (int)(workload->key_count % ACCOUNTS);
        client_call(actor->client, delay_ms, "Stator.CreateKey", "{'Account':'%012d','User':'u'}",
                    workload->new_key_account);
        return;
    }
    actor->key = &workload->keys[workload->next_to_revoke];
    actor->key->revoking_us = MIN(actor->key->revoking_us, world->now_us + delay_ms * US_PER_MS);
    client_call(actor->client, delay_ms, "Stator.RevokeKey", "{'KeyId':'%s'}",
                actor->key->credentials.id);
}

static void add_key(struct tenant_workload *workload, const struct json *body)
{
    if (workload->key_count == KEYS_MAX)
        world_fail(workload->world, "the workload has no room for more keys");
    struct key *key = &workload->keys[workload->key_count++];
    *key = (struct key){.account = workload->new_key_account,
                        .made_us = workload->world->now_us,
                        .revoking_us = NEVER,
                        .revoked_us = NEVER,
                        .taken_us = {NEVER, NEVER, NEVER},
                        .dropped_us = {NEVER, NEVER, NEVER}};
    key->taken_us[workload->operator.zone] = key->made_us;
    snprintf(key->credentials.id, sizeof key->credentials.id, "%.*s",
             BYTES_ARG(json_text(json_member(body, "key"), "id")));
    snprintf(key->credentials.secret, sizeof key->credentials.secret, "%.*s",
             BYTES_ARG(json_text(body, "secret")));
}

static void on_changed(void *context, const struct call_outcome *outcome)
{
    struct tenant_workload *workload = context;
    struct key *revoked = workload->operator.key;
    uint64_t now_us = workload->world->now_us;
    /* Not found: an earlier attempt, which was in doubt, has done it. */
    if (outcome->result == CALL_SUCCEEDED ||
        (revoked != NULL && strcmp(outcome->error, "ResourceNotFoundException") == 0)) {
        if (revoked == NULL) {
            add_key(workload, outcome->body);
        } else {
            revoked->revoked_us = now_us;
            revoked->dropped_us[workload->operator.zone] = MIN(revoked->dropped_us[workload->operator.zone], now_us);
            workload->next_to_revoke++;
        }
        workload->changes++;
        workload->calm_us = workload->expects_calm ? MIN(workload->calm_us, now_us) : NEVER;
    }
    if (!workload->stopping)
        send_change(workload);
}

static void on_set_up(void *world, const struct call_outcome *outcome)
{
    if (outcome->result != CALL_SUCCEEDED)
        world_fail(world, "progress: a call of the set-up failed with '%s'", outcome->error);
}

static void call_as(struct tenant_workload *workload, const struct credentials *key,
                    const char *operation, const char *body)
{
    struct actor actor = {.client = client_new(workload->clients, on_set_up, workload->world)};
    keep_to_zone(&actor, 0);
    client_sign_with(actor.client, key);
    client_call(actor.client, 1, operation, "%s", body);
    client_wait(actor.client);
    client_free(actor.client);
}

static bool has_made_changes(void *context)
{
    const struct tenant_workload *workload = context;
    return workload->changes >= workload->changes_wanted;
}

void tenant_workload_churn(struct tenant_workload *workload, size_t changes)
{
    if (changes > LIVE_KEYS_MAX)
        workload->first_churned = workload->next_to_revoke + 1;
    workload->changes_wanted = workload->changes + changes;
    if (!world_run(workload->world, 120000, has_made_changes, workload))
        world_fail(workload->world, "progress: keys cannot be made or revoked");
}

struct tenant_workload *tenant_workload_start(struct process *clients)
{
    struct tenant_workload *workload = NEW(struct tenant_workload);
    workload->world = clients->world;
    workload->clients = clients;
    workload->next_to_revoke = ACCOUNTS;
    workload->calm_us = NEVER;
    world_run(workload->world, 2000, NULL, NULL);
    call_as(workload, &root_key, "Stator.CreateAccount", "{'Name':'first','Id':'000000000001'}");
    call_as(workload, &root_key, "Stator.CreateAccount", "{'Name':'second','Id':'000000000002'}");
    workload->operator.client = client_new(clients, on_changed, workload);
    workload->changes_wanted = ACCOUNTS;
    send_change(workload);
    tenant_workload_churn(workload, ACCOUNTS);
    for (size_t i = 0; i < ACCOUNTS; i++) {
        const struct credentials *key = &workload->keys[i].credentials;
        call_as(workload, key, "CreateTable",
                "{'TableName':'one'," ON_DEMAND_WITH_SORT_KEY("") "}");
        call_as(workload, key, "CreateTable",
                "{'TableName':'two'," ON_DEMAND_WITH_SORT_KEY("") "}");
    }
    for (int i = 0; i < PROBERS; i++) {
        struct actor *prober = &workload->probers[i];
        *prober =
            (struct actor){.workload = workload, .client = client_new(clients, on_probed, prober)};
        keep_to_zone(prober, i % ZONES);
        send_probe(prober);
    }
    return workload;
}

void tenant_workload_create_guarded(struct tenant_workload *workload)
{
    for (size_t i = 0; i < ACCOUNTS; i++)
        call_as(workload, &workload->keys[i].credentials, "CreateTable",
                "{'TableName':'guarded','ResourcePolicy':'" DENY_ALL
                "'," ON_DEMAND_WITH_SORT_KEY("") "}");
}

void tenant_workload_expect_calm(struct tenant_workload *workload, bool calm)
{
    workload->expects_calm = calm;
    workload->calm_us = NEVER;
}

uint64_t tenant_workload_served(const struct tenant_workload *workload)
{
    return workload->served;
}

void tenant_workload_finish(struct tenant_workload *workload)
{
    workload->stopping = true;
    for (int i = 0; i <= PROBERS; i++) {
        struct client *client =
            i < PROBERS ? workload->probers[i].client : workload->operator.client;
        client_wait(client);
        client_free(client);
    }
    printf("%zu keys, %" PRIu64 " requests served, %" PRIu64
           " refused as revoked, the longest lag in calm %" PRIu64 " ms\n",
           workload->key_count, workload->served, workload->refused_revoked,
           workload->longest_lag_us / US_PER_MS);
    free(workload);
}
