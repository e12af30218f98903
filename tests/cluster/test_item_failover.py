"""Counters and cursors through killed leaders, for clients with retries off."""

import pytest
from harness.client import create_table
from harness.crowd import crowd
from harness.items import (
    create_indexed,
    item,
    pages,
    put_all,
    query_of,
    read_all,
    scan_of,
    stored,
    values,
)

CLIENTS = 8
KILLS = 3


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--limits=hardware")


def test_concurrent_adds_are_exact(cluster):
    db = cluster.db
    table = create_table(db, units=(1, 1))
    totals = []

    def add(_rng):
        reply = db.update_item(
            TableName=table,
            Key=item(pk="counter"),
            UpdateExpression="ADD n :one",
            ReturnValues="UPDATED_NEW",
            **values(one=1),
        )
        totals.append(int(reply["Attributes"]["n"]["N"]))

    with crowd(CLIENTS, add) as progress:
        for _ in range(KILLS):
            progress(totals, 5 * CLIENTS)
            [leader] = cluster.leaders(table)
            cluster.kill(leader)
            progress(totals, 5 * CLIENTS)
            cluster.revive(leader)
    # With no errors nothing is in doubt, so the total is exactly what was acknowledged.
    assert sorted(totals) == list(range(1, len(totals) + 1))
    assert stored(db, table, pk="counter") == item(pk="counter", n=len(totals))


def test_cursors_outlive_leaders(cluster):
    db = cluster.db
    table = create_indexed(db, "SN", alt=("N", "KEYS_ONLY"))
    put_all(db, table, (item(pk=pk, sk=i, alt=-i) for pk in "abcdefgh" for i in range(12)))
    requests = [
        (db.query, query_of(table, "a", Limit=3)),
        (db.query, query_of(table, "b", Limit=3, ScanIndexForward=False)),
        (db.query, query_of(table, "c", Limit=3, IndexName="by-alt")),
        (db.scan, scan_of(table, Limit=24)),
    ]
    expected = [read_all(call, request) for call, request in requests]
    assert [len(items) for items in expected] == [12, 12, 12, 96]

    readers = [pages(call, request) for call, request in requests]
    found = [next(reader)["Items"] for reader in readers]
    # Each storage node dies in turn, so every partition loses its leader.
    for victim in cluster.names("storage"):
        cluster.kill(victim)
        for items, reader in zip(found, readers, strict=True):
            items += next(reader)["Items"]
        cluster.revive(victim)
    assert found == expected
    assert [[page["Items"] for page in reader] for reader in readers] == [[[]]] * len(readers)
