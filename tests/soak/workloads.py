"""The soak's own workloads. They have the shape of `Load` and `Bank`, which it also runs.

Clients call `step` over and over. Once they have stopped, `check` judges what they did, forgets it,
and returns counts. So a round costs the same however long the run has been.
"""

import json
import time
from collections import Counter

from harness.backups import restore, set_recovery, wait_until_archived
from harness.client import reconnecting
from harness.cluster import wait_for
from harness.feeds import (
    Replay,
    create_fed_table,
    index_on,
    set_expiry,
    table_contents,
    wait_until_index_matches,
)
from harness.items import item, pages, plain, scan_of

FEED_KEYS = 400
DAY_S = 86400
BULK_KEYS = 3000
BULK_ITEM_BYTES = 3000
BULK_PER_S = 200


class Feed:
    """A table with an index, a stream, expiry and recovery. One client writes, so it is known."""

    def __init__(self, cluster):
        self.cluster, self.db = cluster, cluster.db
        self.table = create_fed_table(self.db, index_on("colour"), stream=True)
        set_expiry(self.db, self.table)
        set_recovery(self.db, self.table)
        self.replay = Replay(cluster, self.table)
        reconnecting(self.replay.consumer.streams)
        self.lasting = {}
        self.past = wait_until_archived(self.db, self.table), {}
        self.puts, self.streamed = 0, Counter()

    def step(self, rng):
        key = str(rng.randrange(FEED_KEYS))
        self.lasting.pop(key, None)
        if rng.random() < 0.15:
            self.db.delete_item(TableName=self.table, Key=item(pk=key))
            return
        expires = rng.random() < 0.2
        until = int(time.time()) + (1 if expires else 30 * DAY_S)
        colour = {"colour": str(rng.randrange(50))} if rng.random() < 0.8 else {}
        written = item(pk=key, filler=rng.randbytes(50).hex(), until=until, **colour)
        self.db.put_item(TableName=self.table, Item=written)
        self.puts += 1
        if not expires:
            self.lasting[key] = plain(written)

    def follow(self, _rng=None):
        """The step of a second client, which reads the stream before it is trimmed."""
        for record in self.replay.consumer.take():
            self.replay.apply(record["dynamodb"])
            kind = "put" if "NewImage" in record["dynamodb"] else "delete"
            self.streamed["expiry" if "userIdentity" in record else kind] += 1

    def check(self):
        def has_expired():
            return table_contents(self.db, self.table).keys() <= self.lasting.keys()

        def has_caught_up():
            self.follow()
            return self.streamed["put"] >= self.puts and self.replay.items == self.lasting

        wait_for(has_expired, "items to expire")
        assert table_contents(self.db, self.table) == self.lasting
        wait_for(has_caught_up, "the stream to rebuild its table")
        assert self.streamed["put"] == self.puts
        entries = wait_until_index_matches(self.db, self.table, "colour")
        self._check_restore()
        checked = {
            "stream records": self.streamed.total(),
            "expiries": self.streamed["expiry"],
            "index entries": len(entries),
            "restores": 1,
        }
        self.puts, self.streamed = 0, Counter()
        return checked

    def _check_restore(self):
        """Goes back to the last check, since when the archive has had a round of faults."""
        moment, contents = self.past
        self.past = wait_until_archived(self.db, self.table), dict(self.lasting)
        restored = restore(self.db, SourceTableName=self.table, RestoreDateTime=moment)
        assert table_contents(self.db, restored) == contents
        self.db.delete_table(TableName=restored)
        verified = self.cluster.command("verify", self.table)
        assert verified.returncode == 0, verified


class Bulk:
    """Enough bytes to keep checkpoints, splits and copies going, over a fixed set of keys."""

    def __init__(self, cluster, table):
        self.cluster, self.table = cluster, table
        self.puts = self.item_count = 0

    def step(self, _rng):
        flags = [f"--table={self.table}", f"--keys={BULK_KEYS}", f"--item-bytes={BULK_ITEM_BYTES}"]
        flags += [f"--rate={BULK_PER_S}", "--seconds=1", "--clients=8", "--prepared", "--json"]
        result = self.cluster.command("bench", "put", *flags)
        # It retries nothing, so it fails whenever its router is killed.
        assert result.stdout, result
        self.puts += json.loads(result.stdout)["succeeded"]

    def check(self):
        request = scan_of(self.table, Select="COUNT")
        item_count = sum(page["Count"] for page in pages(self.cluster.db.scan, request))
        assert item_count >= self.item_count
        checked = {"bulk writes, by item count only": self.puts}
        self.puts, self.item_count = 0, item_count
        return checked
