"""Time to live: which items go, and what their going leaves in indexes and streams."""

import time

import pytest
from harness.cluster import wait_for
from harness.feeds import (
    Replay,
    create_fed_table,
    index_entries,
    index_on,
    set_expiry,
    table_contents,
    wait_for_indexes,
    wait_until_index_matches,
)
from harness.items import KB, item, put_all, stored, values
from harness.tables import provision

HOUR_S = 3600
YEAR_S = 365 * 24 * HOUR_S


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--limits=hardware", ttl_scan_s=1)


@pytest.fixture
def db(cluster):
    return cluster.db


def wait_for_a_sweep(db, table):
    """Each partition has been swept once items that are spread over all of them have gone."""
    put_all(db, table, (item(pk=f"canary-{i}", until=int(time.time()) - 1) for i in range(50)))
    wait_for(lambda: not any("canary" in key for key in table_contents(db, table)), "a sweep")


def test_only_a_number_in_the_last_five_years_expires(db):
    table = create_fed_table(db)
    set_expiry(db, table)
    now = int(time.time())
    going = {"past": now - 5, "fraction": f"{now - 5}.5", "four years": now - 4 * YEAR_S}
    staying = [
        item(pk="future", until=now + HOUR_S),
        item(pk="milliseconds", until=(now - 5) * 1000),
        item(pk="six years", until=now - 6 * YEAR_S),
        item(pk="zero", until=0),
        item(pk="negative", until=-now),
        item(pk="huge", until={"N": "1e100"}),
        item(pk="text", until=str(now - 5)),
        item(pk="none"),
    ]
    put_all(db, table, staying + [item(pk=k, until={"N": str(n)}) for k, n in going.items()])
    wait_for(lambda: not going.keys() & table_contents(db, table).keys(), "the items to expire")
    wait_for_a_sweep(db, table)
    assert table_contents(db, table).keys() == {one["pk"]["S"] for one in staying}


def test_items_from_before_it_was_enabled_expire(db):
    table = create_fed_table(db)
    now = int(time.time())
    put_all(db, table, (item(pk=str(i), until=now + (HOUR_S if i % 2 else -5)) for i in range(600)))
    set_expiry(db, table)
    expected = {str(i) for i in range(1, 600, 2)}
    wait_for(lambda: table_contents(db, table).keys() == expected, "the old items to expire")


def test_a_partition_under_back_pressure_does_not_hold_up_the_others(start_cluster):
    settings = {"ttl_scan_s": 1, "added_lag_ms": 60000, "feed_backlog_kb": 256}
    db = start_cluster("--limits=hardware", **settings).db
    table = create_fed_table(db, index_on("colour"))
    put_all(db, table, (item(pk=str(i), until=int(time.time()) - 5) for i in range(1600)))
    # A Scan and a sweep both go in the order of the partitions, of which there are four.
    first, *keys = table_contents(db, table)
    db.put_item(TableName=table, Item=item(pk=first, colour="red", filler="x" * 300 * KB))
    set_expiry(db, table)
    wait_for(lambda: table_contents(db, table).keys().isdisjoint(keys[800:]), "the later items")
    assert table_contents(db, table).keys() >= set(keys[:300])


def test_a_refreshed_item_stays(db):
    table = create_fed_table(db)
    set_expiry(db, table)
    refreshed = set()
    for i in range(40):
        db.put_item(TableName=table, Item=item(pk=str(i), until=int(time.time()) - 5, first=1))
        reply = db.update_item(
            TableName=table,
            Key=item(pk=str(i)),
            UpdateExpression="SET #until = :later" if i % 2 else "REMOVE #until",
            ExpressionAttributeNames={"#until": "until"},
            ReturnValues="ALL_OLD",
            **(values(later=int(time.time()) + HOUR_S) if i % 2 else {}),
        )
        if "Attributes" in reply:
            refreshed.add(str(i))
    wait_for_a_sweep(db, table)
    assert refreshed
    assert refreshed <= table_contents(db, table).keys()


def test_expiry_reaches_indexes_and_is_the_services_own_in_the_stream(cluster, db):
    table = create_fed_table(db, index_on("colour"), stream=True)
    set_expiry(db, table)
    put_all(db, table, [item(pk="expires", colour="red", until=int(time.time()) - 5)])
    put_all(db, table, [item(pk="deleted", colour="red"), item(pk="stays", colour="red")])
    db.delete_item(TableName=table, Key=item(pk="deleted"))
    wait_for(lambda: stored(db, table, pk="expires") is None, "the item to expire")

    assert wait_until_index_matches(db, table, "colour").keys() == {"stays"}
    replay = Replay(cluster, table)
    assert replay.advance(5).keys() == {"stays"}
    identities = {
        record["dynamodb"]["Keys"]["pk"]["S"]: record.get("userIdentity")
        for record in replay.consumer.records
        if record["eventName"] == "REMOVE"
    }
    service = {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}
    assert identities == {"expires": service, "deleted": None}


def test_nothing_expires_once_it_is_disabled(db):
    table, witness = create_fed_table(db), create_fed_table(db)
    set_expiry(db, table)
    set_expiry(db, witness)
    set_expiry(db, table, enabled=False)
    put_all(db, table, [item(pk="stays", until=int(time.time()) - 5)])
    for _ in range(2):
        wait_for_a_sweep(db, witness)
    assert stored(db, table, pk="stays")


def test_expiry_needs_no_capacity(start_cluster):
    db = start_cluster(ttl_scan_s=1, burst_s=1).db
    table = create_fed_table(db, units=(1000, 1000))
    put_all(db, table, (item(pk=str(i), until=int(time.time()) - 5) for i in range(400)))
    db.update_table(
        TableName=table, ProvisionedThroughput={"ReadCapacityUnits": 1000, "WriteCapacityUnits": 1}
    )
    set_expiry(db, table)
    # At one unit a second, these would take longer than anyone waits.
    wait_for(lambda: not table_contents(db, table), "the items to expire")


def test_expiry_needs_none_of_an_indexs_capacity(start_cluster):
    db = start_cluster(ttl_scan_s=1, burst_s=1).db
    table = create_fed_table(db, index_on("colour", units=(1000, 1000)), units=(1000, 1000))
    past = int(time.time()) - 5
    put_all(db, table, (item(pk=str(i), colour="red", until=past) for i in range(600)))
    wait_until_index_matches(db, table, "colour")
    less = {"IndexName": "by-colour", "ProvisionedThroughput": provision(1000, 1)}
    db.update_table(TableName=table, GlobalSecondaryIndexUpdates=[{"Update": less}])
    wait_for_indexes(db, table)
    set_expiry(db, table)
    wait_for(lambda: not index_entries(db, table, "colour"), "the entries to go")
