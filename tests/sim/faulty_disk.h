/* Real files, with a record of what has not been synced, so that a power cut can take it back.
 * LMDB goes around this: its commits are whole or absent, as it promises. */
#pragma once

#include "world.h"

struct faulty_disk *faulty_disk_new(struct world *world);
void faulty_disk_free(struct faulty_disk *disk);
struct io_disk *faulty_disk_interface(struct faulty_disk *disk);

/* Undoes any subset of the unsynced sectors, and the latest unsynced names. */
void faulty_disk_lose_unsynced(struct faulty_disk *disk);
void faulty_disk_fail_syncs(struct faulty_disk *disk, bool failing);
/* Whether syncs are set to fail, which this ends. */
bool faulty_disk_has_failed_sync(struct faulty_disk *disk);
/* No free space, and no new file, until then. */
void faulty_disk_fill(struct faulty_disk *disk, uint64_t until_us);
