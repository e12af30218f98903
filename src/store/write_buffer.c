/* A B+ tree from which nothing is removed, since an erasure is an entry too. A binary tree's search
 * misses the cache at every level, which came to a sixth of a storage node's time. */
#include "write_buffer.h"

#include "stator/base/memory.h"

#define SLOTS 32
#define ARENA_VALUE_BYTES_MAX 64
/* Enough to tell apart a table's item collections, or a group's slots. */
#define HEAD_WORDS 3

/* The start of the key, padded with zeros, spares most comparisons a visit to the entry. */
struct slot {
    uint64_t head[HEAD_WORDS];
    struct buffered *entry;
};

struct buffer_node {
    size_t count;
    struct buffer_node *previous, *next; /* At the same height. */
    struct slot slots[SLOTS];
    /* Only in a branch. Each one's slot has its least key, but the first slot is never read. */
    struct buffer_node *children[];
};

struct probe {
    struct slot slot;
    struct bytes key;
};

static void give_up_room(struct write_buffer *buffer, struct buffered *entry)
{
    if (!entry->owns_value)
        return;
    free((void *)entry->value.data);
    buffer->owned_bytes -= entry->capacity;
    entry->value = BYTES("");
    entry->capacity = 0;
    entry->owns_value = false;
}

static void make_room(struct write_buffer *buffer, struct buffered *entry, size_t len)
{
    give_up_room(buffer, entry);
    entry->owns_value = len > ARENA_VALUE_BYTES_MAX;
    entry->value.data = entry->owns_value ? memory_alloc(len) : arena_alloc(&buffer->entries, len);
    entry->capacity = (uint32_t)len;
    buffer->owned_bytes += entry->owns_value ? len : 0;
}

static struct probe probe_of(struct bytes key)
{
    struct probe probe = {.key = key};
    uint8_t head[sizeof probe.slot.head] = {0};
    if (key.len > 0)
        memcpy(head, key.data, MIN(key.len, sizeof head));
    for (size_t i = 0; i < HEAD_WORDS; i++)
        probe.slot.head[i] = load_be64(head + i * sizeof(uint64_t));
    return probe;
}

static int compare(const struct probe *probe, const struct slot *slot)
{
    for (size_t i = 0; i < HEAD_WORDS; i++)
        if (probe->slot.head[i] != slot->head[i])
            return probe->slot.head[i] < slot->head[i] ? -1 : 1;
    return bytes_compare(probe->key, slot->entry->key);
}

struct place {
    size_t index; /* Of the first slot that is not before the key. */
    bool found;
};

static struct place search(const struct buffer_node *node, size_t low, const struct probe *probe)
{
    /* So that the misses overlap. */
    for (size_t i = 0; i < SLOTS; i += 2)
        __builtin_prefetch(&node->slots[i]);
    for (size_t high = node->count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = compare(probe, &node->slots[middle]);
        if (order == 0)
            return (struct place){middle, true};
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return (struct place){low, false};
}

static size_t child_for(const struct buffer_node *branch, const struct probe *probe)
{
    struct place place = search(branch, 1, probe);
    return place.found ? place.index : place.index - 1;
}

static const struct buffer_node *leaf_for(const struct write_buffer *buffer,
                                          const struct probe *probe)
{
    const struct buffer_node *node = buffer->root;
    for (size_t height = buffer->height; height > 0; height--)
        node = node->children[child_for(node, probe)];
    return node;
}

static struct buffer_node *node_new(struct write_buffer *buffer, bool is_branch)
{
    size_t children_bytes = is_branch ? SLOTS * sizeof(struct buffer_node *) : 0;
    return arena_zalloc(&buffer->nodes, sizeof(struct buffer_node) + children_bytes);
}

static void insert(struct buffer_node *node, size_t index, struct slot slot)
{
    memmove(node->slots + index + 1, node->slots + index, (node->count++ - index) * sizeof slot);
    node->slots[index] = slot;
}

static void split_child(struct write_buffer *buffer, struct buffer_node *parent, size_t index,
                        bool is_branch)
{
    struct buffer_node *left = parent->children[index];
    struct buffer_node *right = node_new(buffer, is_branch);
    left->count = right->count = SLOTS / 2;
    memcpy(right->slots, left->slots + SLOTS / 2, SLOTS / 2 * sizeof(struct slot));
    if (is_branch)
        memcpy(right->children, left->children + SLOTS / 2,
               SLOTS / 2 * sizeof(struct buffer_node *));
    right->previous = left;
    right->next = left->next;
    if (left->next != NULL)
        left->next->previous = right;
    left->next = right;
    for (size_t i = parent->count; i > index + 1; i--)
        parent->children[i] = parent->children[i - 1];
    parent->children[index + 1] = right;
    insert(parent, index + 1, right->slots[0]);
}

/* Splits the full nodes on the way down, so that each split finds room in its parent. */
static struct buffer_node *leaf_with_room(struct write_buffer *buffer, const struct probe *probe)
{
    if (buffer->root == NULL)
        buffer->root = node_new(buffer, false);
    if (buffer->root->count == SLOTS) {
        struct buffer_node *root = node_new(buffer, true);
        root->children[root->count++] = buffer->root;
        buffer->root = root;
        buffer->height++;
    }
    struct buffer_node *node = buffer->root;
    for (size_t height = buffer->height; height > 0; height--) {
        size_t index = child_for(node, probe);
        if (node->children[index]->count == SLOTS) {
            split_child(buffer, node, index, height > 1);
            index += compare(probe, &node->slots[index + 1]) >= 0;
        }
        node = node->children[index];
    }
    return node;
}

static struct buffered *find_or_add(struct write_buffer *buffer, struct bytes key)
{
    struct probe probe = probe_of(key);
    struct buffer_node *leaf = leaf_with_room(buffer, &probe);
    struct place place = search(leaf, 0, &probe);
    if (place.found)
        return leaf->slots[place.index].entry;
    struct buffered *entry = arena_alloc(&buffer->entries, sizeof *entry + key.len);
    *entry = (struct buffered){.key = bytes_of(memcpy(entry + 1, key.data, key.len), key.len)};
    probe.slot.entry = entry;
    insert(leaf, place.index, probe.slot);
    return entry;
}

void write_buffer_set(struct write_buffer *buffer, struct bytes key, struct bytes value,
                      bool erased)
{
    struct buffered *entry = find_or_add(buffer, key);
    if (erased)
        give_up_room(buffer, entry);
    else if (value.len > entry->capacity)
        make_room(buffer, entry, value.len);
    if (!erased && value.len > 0)
        memmove((uint8_t *)entry->value.data, value.data, value.len);
    entry->value.len = value.len;
    entry->erased = erased;
}

const struct buffered *write_buffer_find(const struct write_buffer *buffer, struct bytes key)
{
    if (buffer->root == NULL)
        return NULL;
    struct probe probe = probe_of(key);
    const struct buffer_node *leaf = leaf_for(buffer, &probe);
    struct place place = search(leaf, 0, &probe);
    return place.found ? leaf->slots[place.index].entry : NULL;
}

/* What lies just before or after the gap at `index`. No leaf is empty. */
static struct buffer_cursor beside(const struct buffer_node *leaf, size_t index, bool before)
{
    if (index == (before ? 0 : leaf->count)) {
        leaf = before ? leaf->previous : leaf->next;
        if (leaf == NULL)
            return (struct buffer_cursor){0};
        index = before ? leaf->count : 0;
    }
    index -= before;
    return (struct buffer_cursor){leaf->slots[index].entry, leaf, index};
}

struct buffer_cursor write_buffer_seek(const struct write_buffer *buffer, struct bytes key,
                                       bool descending)
{
    if (buffer->root == NULL)
        return (struct buffer_cursor){0};
    struct probe probe = probe_of(key);
    const struct buffer_node *leaf = leaf_for(buffer, &probe);
    return beside(leaf, search(leaf, 0, &probe).index, descending);
}

void write_buffer_step(struct buffer_cursor *cursor, bool descending)
{
    *cursor = beside(cursor->leaf, cursor->index + !descending, descending);
}

void write_buffer_release(struct write_buffer *buffer, struct buffered *entry)
{
    entry->released |= entry->owns_value;
    give_up_room(buffer, entry);
}

size_t write_buffer_bytes(const struct write_buffer *buffer)
{
    return buffer->nodes.allocated + buffer->entries.allocated + buffer->owned_bytes;
}

void write_buffer_free(struct write_buffer *buffer)
{
    for (struct buffer_cursor at = write_buffer_seek(buffer, BYTES(""), false);
         at.entry != NULL && buffer->owned_bytes > 0; write_buffer_step(&at, false))
        give_up_room(buffer, at.entry);
    arena_free(&buffer->nodes);
    arena_free(&buffer->entries);
    *buffer = (struct write_buffer){0};
}
