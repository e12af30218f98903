/* Lost disks and damage for a scenario that is about one table. Each strikes a node that holds part
 * of the table or of its internal tables. */
#pragma once

#include "world.h"

/* How often each has struck. */
struct damage_coverage {
    size_t lost_disks, rotten_wals, rotten_items, removed_items;
    size_t repairs; /* That replicas then asked for. An item may be overwritten unread. */
};

struct table_damage {
    struct process *clients;
    const char *table;
    size_t region;
    struct damage_coverage *coverage;

    struct process *victim; /* These are set by aiming. */
    uint64_t table_id;
};

/* Waits for the region to heal, and chooses where one of the next two strikes; no other fault may
 * come between. A stream that is being written to may never stop splitting, so aim before that. */
void table_damage_aim(struct table_damage *damage);
/* Other faults may follow this one. */
void table_damage_lose_a_disk(const struct table_damage *damage);
/* Flips bits in an item or in a WAL. Clients may be writing, but faults_heal must not follow: it
 * takes a folder that was set aside for a bug. */
void table_damage_rot(const struct table_damage *damage);
/* Takes an item from one replica, and waits for the scrub to bring it back. Until then a write, a
 * snapshot, a move or a split could spread the loss: so clients must have stopped, and this does
 * nothing in a region that is not static. */
void table_damage_remove_an_item(struct table_damage *damage);
/* Once clients have stopped: the region must heal, and its replicas have the same bytes. */
void table_damage_check_healed(const struct table_damage *damage);
void damage_coverage_print(const char *subject, const struct damage_coverage *coverage);
