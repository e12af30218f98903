/* What a disk can do to a node, for good. Each may strike only a fleet that has healed. */
#pragma once

#include "world.h"

#define ANY_TABLE 0

/* The node comes back with an empty folder, after a while. */
void damage_lose_a_disk(struct process *victim);
/* Flips a bit in a storage node's WAL, and checks that it sets its folder aside. */
void damage_rot_a_wal(struct process *victim);

/* These two take a table's id, and return false if the node has checkpointed no item of it. */

/* Flips a bit of an item in a storage node's LMDB file. */
bool damage_rot_an_item(struct process *clients, struct process *victim, uint64_t table);
/* Takes an item out of one replica, leaving every checksum right. */
bool damage_remove_an_item(struct process *clients, struct process *victim, uint64_t table);
