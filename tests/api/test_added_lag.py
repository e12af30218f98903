"""With added_lag_ms, eventual reads show the table as it was that long ago."""

import random
import time

from harness.client import create_table, get, put
from harness.cluster import wait_for
from harness.feeds import add_index, create_fed_table, index_entries, index_on, wait_for_indexes
from harness.items import deletes, item, put_all, query_of, read_all

LAG_S = 1


def test_eventual_reads_miss_recent_writes(start_cluster):
    db = start_cluster("--limits=hardware", added_lag_ms=60_000).db
    table = create_table(db)
    put(db, table, "key", "value")
    assert get(db, table, "key") == "value"
    assert get(db, table, "key", consistent=False) is None
    assert db.batch_get_item(RequestItems={table: {"Keys": [item(pk="key")]}})["Responses"] == {
        table: []
    }
    assert db.scan(TableName=table)["Items"] == []


def test_queries_show_the_past_and_then_catch_up(start_cluster):
    db = start_cluster("--limits=hardware", added_lag_ms=LAG_S * 1000).db
    table = create_table(db, types="SN")
    choose = random.Random(1).sample

    def read(**options):
        return read_all(db.query, query_of(table, "p", Limit=9) | options)

    def catch_up():
        wait_for(lambda: read(ConsistentRead=False) == read(), "eventual reads to catch up")
        return read()

    put_all(db, table, [item(pk="p", sk=i, v=0) for i in choose(range(30), 20)])
    past = catch_up()
    # A slow machine may outlast the lag, and then proves nothing: it tries again.
    for turn in range(1, 30):
        started = time.monotonic()
        put_all(db, table, [item(pk="p", sk=i, v=turn) for i in choose(range(30), 12)])
        keys = [item(pk="p", sk=i) for i in choose(range(30), 12)]
        db.batch_write_item(RequestItems={table: deletes(*keys)})
        forward = read(ConsistentRead=False)
        backward = read(ConsistentRead=False, ScanIndexForward=False)
        if time.monotonic() - started < LAG_S * 0.9:
            break
        past = catch_up()
    assert forward == backward[::-1] == past
    assert catch_up() != past


def test_a_new_index_ignores_what_a_lagging_one_has_yet_to_take(start_cluster):
    db = start_cluster("--limits=hardware", added_lag_ms=LAG_S * 1000).db
    table = create_fed_table(db, index_on("a", "KEYS_ONLY"))
    db.put_item(TableName=table, Item=item(pk="p", a="same", b="old"))
    # No index shows this change, so the feed has only the first.
    db.put_item(TableName=table, Item=item(pk="p", a="same", b="new"))
    add_index(db, table, index_on("b", "KEYS_ONLY"))
    wait_for_indexes(db, table)
    expected = [item(pk="p", b="new")]
    wait_for(lambda: index_entries(db, table, "b") == expected, "the new index to equal its table")
