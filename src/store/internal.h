#pragma once

#include "tree.h"
#include "write_buffer.h"

/* How far slices have got in the frozen buffer. */
struct progress {
    struct buffer_cursor next;
    size_t passed;
    struct bytes last_key; /* That was written. */
    size_t spent_bytes;    /* Of pages dirtied, by estimate. */
    size_t total_bytes;    /* Likewise, once the first slice has counted them. */
};

struct store {
    struct io *io;
    MDB_env *env;
    MDB_dbi dbi;
    uint8_t *map; /* NULL until found. */
    /* LMDB changes only in our jobs, so the loop keeps one snapshot from each to the next. */
    MDB_txn *snapshot;
    MDB_cursor *cursor;
    struct write_buffer active;
    struct write_buffer frozen;
    size_t frozen_bytes; /* Before any slice. */
    store_key_test_fn *must_go_last;
    struct progress sliced;
    uint64_t file_bytes; /* With the hole that a checkpoint adds; 0 between them. */
    uint64_t bytes_max;
    uint64_t reusable_bytes;
    uint64_t headroom_bytes;
    struct buffer last_damage;

    struct io_worker *worker;
    struct io_job job;
    size_t slice_pages;      /* 0 if the job is the last commit. */
    struct progress reached; /* By the job. */
    int job_rc;
    store_written_fn *done;
    void *context;
};

int store_file_of(MDB_env *env);
/* Where the last page ends, as of the last commit. */
uint64_t store_committed_bytes(MDB_env *env);
/* Notes the space in the file. Only while no checkpoint is being written. */
void store_measure(struct store *store);
