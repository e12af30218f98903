"""Indexes and a stream through killed leaders, with splits and a backfill under way."""

from harness.cluster import wait_for
from harness.crowd import crowd
from harness.feeds import (
    Replay,
    add_index,
    create_fed_table,
    index_on,
    table_contents,
    wait_for_indexes,
    wait_until_index_matches,
)
from harness.items import item

WRITERS = 4
WRITES_PER_STEP = 120
KEYS = 400


def write_at_random(db, table, rng):
    key = str(rng.randrange(KEYS))
    if rng.random() < 0.15:
        return db.delete_item(TableName=table, Key=item(pk=key), ReturnValues="ALL_OLD")
    labels = {name: f"{name}-{rng.randrange(50)}" for name in ("early", "late")}
    sparse = {name: label for name, label in labels.items() if rng.random() < 0.8}
    db.put_item(TableName=table, Item=item(pk=key, filler=rng.randbytes(300).hex(), **sparse))
    return {"Attributes": True}


def test_indexes_converge_and_the_stream_rebuilds_the_table(start_cluster):
    cluster = start_cluster("--limits=hardware", split_size_kb=48)
    db = cluster.db
    table = create_fed_table(db, index_on("early", units=(1, 1)), stream=True, units=(1, 1))
    replay = Replay(cluster, table)
    changed = []

    def write(rng):
        changed.append("Attributes" in write_at_random(db, table, rng))

    def write_and_follow():
        progress(changed, WRITES_PER_STEP)
        replay.advance()

    with crowd(WRITERS, write) as progress:
        # Each storage node dies in turn, so every sender and receiver loses its leader.
        for turn, victim in enumerate(cluster.names("storage")):
            write_and_follow()
            if turn == 1:
                add_index(db, table, index_on("late", units=(1, 1)))
            cluster.kill(victim)
            write_and_follow()
            cluster.revive(victim)
        wait_for(lambda: sum(not p["index"] for p in cluster.partitions(table)) > 2, "splits")
        write_and_follow()

    wait_for_indexes(db, table)
    assert wait_until_index_matches(db, table, "early")
    assert wait_until_index_matches(db, table, "late")
    assert replay.advance(sum(changed)) == table_contents(db, table)
    assert replay.count == sum(changed)
    assert None in replay.consumer.iterators.values(), "no shard has ended"
