/* A hash table that iterates in insertion order, so that simulated runs repeat exactly.
 * An element's first member is a `struct map_node`, and its key lives as long as it does.
 * A zeroed map is empty, and an empty one holds no memory. */
#pragma once

#include <uthash.h>

#include "stator/base/bytes.h"

struct map_node {
    UT_hash_handle hh;
};

struct map {
    struct map_node *head;
};

void map_add(struct map *map, struct map_node *node, struct bytes key);
void *map_find(const struct map *map, struct bytes key);
void map_remove(struct map *map, struct map_node *node);
/* Removes and returns the oldest element, or NULL. */
void *map_pop(struct map *map);
void *map_first(const struct map *map);
void *map_next(const void *element);
size_t map_count(const struct map *map);

static inline void map_add_id(struct map *map, struct map_node *node, const uint64_t *id)
{
    map_add(map, node, bytes_of(id, sizeof *id));
}

static inline void *map_find_id(const struct map *map, uint64_t id)
{
    return map_find(map, bytes_of(&id, sizeof id));
}

/* The body may remove the current element, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments form a declaration. */
#define MAP_FOREACH(type, name, map)                \
    for (type *name = map_first(map), *name##_next; \
         name != NULL && (name##_next = map_next(name), true); name = name##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
