/* Changing a group through its log: its members, its definition, and its end in a split. */
#include "internal.h"

/* An entry that changes the group has no other field, so it begins with this one's tag. */
#define GROUP_FIELD_TAG (4 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

struct paxos_roster reshape_roster_of(const Pb__Group *group)
{
    INVARIANT(group->n_members <= PAXOS_MEMBERS_MAX);
    struct paxos_roster roster = {.slot = group->epoch, .count = group->n_members};
    for (size_t i = 0; i < group->n_members; i++) {
        const Pb__Member *member = group->members[i];
        roster.seats[i] = (struct paxos_seat){member->node, member->learner, member->log_only};
    }
    return roster;
}

bool reshape_roster_in(struct bytes payload, struct paxos_roster *out)
{
    if (payload.len == 0 || payload.data[0] != GROUP_FIELD_TAG)
        return false;
    Pb__Entry *entry = pb__entry__unpack(NULL, payload.len, payload.data);
    INVARIANT(entry != NULL);
    *out = reshape_roster_of(entry->group);
    message_free(entry);
    return true;
}

int replica_change_group(struct replica *replica, const Pb__Group *next)
{
    int rc = replica_check_write(replica);
    if (rc < 0)
        return rc;
    if (next->n_members > PAXOS_MEMBERS_MAX)
        return ERR_INVALID;
    if (replica->paxos.roster.slot > replica->applied)
        return ERR_BUSY;
    struct paxos_roster roster = reshape_roster_of(next);
    rc = paxos_check_roster(&replica->paxos, io_now_ms(replica->host->io), &roster);
    if (rc < 0)
        return rc;
    Pb__Group group = *next;
    group.epoch = replica_last_slot(replica) + 1;
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.group = &group;
    replica_propose(replica, &entry);
    /* Writes are evaluated by the definition that is applied, so none may follow a new one. */
    replica->sealed = group.split != NULL || !bytes_equal(bytes_of_pb(group.definition),
                                                          bytes_of_pb(replica->group->definition));
    return 0;
}

int replica_split(struct replica *replica, struct bytes key, struct bytes left_summary,
                  struct bytes right_summary)
{
    struct host *host = replica->host;
    Pb__Group group = *replica->group;
    INVARIANT(bytes_compare(key, bytes_of_pb(group.start)) > 0 &&
              bytes_compare(key, bytes_of_pb(group.end)) < 0);
    Pb__Split split = PB__SPLIT__INIT;
    split.key = pb_of(key);
    split.left = io_random_id(host->io);
    split.right = io_random_id(host->io);
    split.ballot = replica->paxos.promised;
    split.left_summary = pb_of(left_summary);
    split.right_summary = pb_of(right_summary);
    split.ancestors = memory_alloc((group.n_ancestors + 1) * sizeof(uint64_t));
    for (size_t i = 0; i < group.n_ancestors; i++)
        if (outcomes_remain_of(host, group.ancestors[i]))
            split.ancestors[split.n_ancestors++] = group.ancestors[i];
    split.ancestors[split.n_ancestors++] = group.id;
    group.split = &split;
    int rc = replica_change_group(replica, &group);
    free(split.ancestors);
    return rc;
}

static void make_child(struct replica *parent, bool is_left)
{
    struct host *host = parent->host;
    const Pb__Split *split = parent->group->split;
    Pb__Group group = *parent->group;
    group.id = is_left ? split->left : split->right;
    *(is_left ? &group.end : &group.start) = split->key;
    group.n_ancestors = split->n_ancestors;
    group.ancestors = split->ancestors;
    group.split = NULL;
    Pb__Tombstone tombstone;
    if (groups_find_tombstone(host, group.id, &tombstone)) {
        tombstone.unerased = &group;
        groups_forget(host, group.id, &tombstone);
        return;
    }
    struct replica *child = replica_new(host, &group);
    paxos_start_child(&child->paxos, &parent->paxos, io_now_ms(host->io), group.epoch,
                      split->ballot);
    child->applied = group.epoch;
    child->freshness.as_of_ms = parent->freshness.as_of_ms;
    child->unsaved = true;
    buffer_assign(&child->summary,
                  bytes_of_pb(is_left ? split->left_summary : split->right_summary));
    if (parent->copy.next_note.len == 0 && notes_inherit(child, parent) < 0)
        host_fail(host, "splitting", ERR_CORRUPT);
    if (parent->paxos.hollow) {
        copy_begin(child, bytes_max(buffer_bytes(&parent->copy.next_key), bytes_of_pb(group.start)),
                   bytes_min(buffer_bytes(&parent->copy.end_key), bytes_of_pb(group.end)));

        if (bytes_equal(buffer_bytes(&parent->copy.next_outcome), OUTCOMES_END))
            buffer_assign(&child->copy.next_outcome, OUTCOMES_END);
        if (parent->copy.next_note.len == 0)
            buffer_clear(&child->copy.next_note);
    }
    if (host->started) {
        repair_inherit(child, parent);
        replica_announce(child);
        replica_touch(child);
    }
}

/* No data moves: the keys just get new owners. */
static void apply_split(struct replica *parent)
{
    struct host *host = parent->host;
    /* A replay must split here too, before it meets the children's records. */
    if (host->started)
        replica_record_commit(parent, parent->group->epoch);
    host->checkpoint.next_has_split = true;
    ranges_release(parent);
    make_child(parent, true);
    make_child(parent, false);
}

void reshape_adopt(struct replica *replica, const Pb__Group *group)
{
    if (group->epoch <= replica->group->epoch)
        return;
    message_free(replica->group);
    replica->group = message_keep(&group->base);
    replica->sealed = false;
    if (group->split != NULL)
        apply_split(replica);
}
