/* Erasing a dropped replica's keys, a slice at a time. Its tombstone holds the range until that is
 * done, and a later owner of those keys stays empty meanwhile. */
#include "internal.h"

#define ERASED_PER_TICK_MAX 2000
#define ERASED_BESIDE_CHECKPOINT_MAX 200
#define ERASURES_PER_TICK_MAX 50

struct erasure {
    struct map_node by_group;
    Pb__Group *group;
    struct buffer next_key;
};

struct key_list {
    struct buffer keys;
    size_t room;
};

static bool collect_key(void *context, struct bytes key, struct bytes value)
{
    struct key_list *list = context;
    buffer_append_sized(&list->keys, key);
    return list->room-- > 0;
}

int erasure_erase_some(struct host *host, struct store_range range, size_t *budget,
                       struct buffer *next)
{
    struct key_list list = {.room = *budget};
    int rc = store_scan_keys(host->store, range, collect_key, &list);
    struct bytes key;
    for (struct bytes rest = buffer_bytes(&list.keys); rc == 0 && bytes_take_sized(&rest, &key);) {
        if (*budget > 0) {
            store_erase(host->store, key);
            --*budget;
        } else {
            buffer_assign(next, key);
            rc = 1;
        }
    }
    buffer_free(&list.keys);
    return rc;
}

static void erasure_free(struct host *host, struct erasure *erasure)
{
    map_remove(&host->erasures, &erasure->by_group);
    message_free(erasure->group);
    buffer_free(&erasure->next_key);
    free(erasure);
}

void erasure_schedule(struct host *host, const Pb__Group *group)
{
    if (group == NULL)
        return;
    struct erasure *erasure = map_find_id(&host->erasures, group->id);
    if (erasure == NULL) {
        erasure = NEW(struct erasure);
        erasure->group = message_keep(&group->base);
        map_add_id(&host->erasures, &erasure->by_group, &erasure->group->id);
    }
    struct host_key first_note = notes_bound(group->id, NOTES_INHERITED);
    buffer_assign(&erasure->next_key, HOST_KEY(first_note));
}

const Pb__Group *erasure_of(const struct host *host, uint64_t group)
{
    const struct erasure *erasure = map_find_id(&host->erasures, group);
    return erasure ? erasure->group : NULL;
}

bool erasure_overlaps(const struct host *host, const Pb__Group *group)
{
    MAP_FOREACH (const struct erasure, erasure, &host->erasures) {
        if (erasure->group->split == NULL &&
            bytes_compare(bytes_of_pb(erasure->group->start), bytes_of_pb(group->end)) < 0 &&
            bytes_compare(bytes_of_pb(group->start), bytes_of_pb(erasure->group->end)) < 0)
            return true;
    }
    return false;
}

/* First its notes and then, unless its children have them, its keys. Returns as erasure_erase_some.
 */
static int advance(struct host *host, struct erasure *erasure, size_t *budget)
{
    const Pb__Group *group = erasure->group;
    struct buffer *next = &erasure->next_key;
    if (next->data[0] == KEY_NOTE) {
        struct host_key end = notes_bound(group->id, NOTES_END);
        int rc = erasure_erase_some(
            host, (struct store_range){buffer_bytes(next), HOST_KEY(end), false}, budget, next);
        if (rc != 0 || group->split != NULL)
            return rc;
        buffer_assign(next, bytes_of_pb(group->start));
    }
    return erasure_erase_some(
        host, (struct store_range){buffer_bytes(next), bytes_of_pb(group->end), false}, budget,
        next);
}

void erasure_continue(struct host *host)
{
    /* Under heavy writes one checkpoint follows another, so this cannot wait for a gap. */
    size_t budget = host->checkpoint.state == CHECKPOINT_IDLE ? ERASED_PER_TICK_MAX
                                                              : ERASED_BESIDE_CHECKPOINT_MAX;
    for (int i = 0; i < ERASURES_PER_TICK_MAX && !checkpoint_is_behind(host); i++) {
        struct erasure *erasure = map_first(&host->erasures);
        if (erasure == NULL)
            return;
        const Pb__Group *group = erasure->group;
        int rc = advance(host, erasure, &budget);
        if (rc < 0)
            host_fail(host, "erasing a replica", rc);
        if (rc != 0)
            return;
        Pb__Tombstone tombstone;
        groups_find_tombstone(host, group->id, &tombstone);
        host_put_message(host, group_key(KEY_TOMBSTONE, group->id), &tombstone.base);
        erasure_free(host, erasure);
    }
}

void erasure_free_all(struct host *host)
{
    MAP_FOREACH (struct erasure, erasure, &host->erasures)
        erasure_free(host, erasure);
}
