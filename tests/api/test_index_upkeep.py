"""How global indexes keep up with their table: backfill, back pressure, and the test settings."""

import pytest
from botocore.exceptions import ClientError
from harness.cluster import wait_for
from harness.feeds import (
    add_index,
    by_key,
    create_fed_table,
    index_entries,
    index_on,
    wait_for_indexes,
    wait_until_index_matches,
)
from harness.items import KB, item, put_all, stored
from harness.tables import provision


def test_a_backfill_skips_items_whose_key_does_not_fit(db):
    table = create_fed_table(db)
    fitting = [item(pk=str(i), colour=f"c{i % 7}", filler="x" * KB) for i in range(300)]
    misfits = {"number": 1, "empty": "", "long": "x" * (2 * KB + 1), "list": {"L": []}}
    put_all(db, table, fitting + [item(pk=k, colour=v) for k, v in misfits.items()])
    add_index(db, table, index_on("colour"))
    wait_for_indexes(db, table)
    assert by_key(index_entries(db, table, "colour")) == by_key(fitting)

    db.delete_item(TableName=table, Key=item(pk="empty"))
    db.put_item(TableName=table, Item=item(pk="number", colour="red"))
    wait_for(lambda: "number" in by_key(index_entries(db, table, "colour")), "the mended item")
    assert len(index_entries(db, table, "colour")) == len(fitting) + 1


def test_an_index_made_again_has_none_of_its_old_entries(db):
    table = create_fed_table(db, index_on("colour"))
    put_all(db, table, [item(pk="old", colour="red")])
    wait_until_index_matches(db, table, "colour")
    db.update_table(
        TableName=table, GlobalSecondaryIndexUpdates=[{"Delete": {"IndexName": "by-colour"}}]
    )
    wait_for(
        lambda: "GlobalSecondaryIndexes" not in db.describe_table(TableName=table)["Table"],
        "the index to go",
    )
    db.delete_item(TableName=table, Key=item(pk="old"))
    put_all(db, table, [item(pk="new", colour="red")])
    add_index(db, table, index_on("colour"))
    wait_for_indexes(db, table)
    assert by_key(index_entries(db, table, "colour")).keys() == {"new"}


def test_with_sync_indexes_a_write_is_in_its_indexes_when_answered(start_cluster):
    db = start_cluster("--limits=hardware", sync_indexes="yes").db
    table = create_fed_table(db, index_on("colour"))
    for turn in range(50):
        latest = item(pk="moving", colour=f"c{turn}")
        db.put_item(TableName=table, Item=latest)
        assert index_entries(db, table, "colour") == [latest]
    db.delete_item(TableName=table, Key=item(pk="moving"))
    assert index_entries(db, table, "colour") == []


def test_added_lag_holds_an_index_back(start_cluster):
    db = start_cluster("--limits=hardware", added_lag_ms=60000).db
    table = create_fed_table(db, index_on("colour"))
    for i in range(50):
        db.put_item(TableName=table, Item=item(pk=str(i), colour="red"))
    assert stored(db, table, pk="0")
    assert index_entries(db, table, "colour") == []


def test_an_index_that_is_too_far_behind_throttles_its_table(start_cluster):
    db = start_cluster("--limits=hardware", added_lag_ms=60000, feed_backlog_kb=4).db
    table = create_fed_table(db, index_on("colour"))
    db.put_item(TableName=table, Item=item(pk="one", colour="red", filler="x" * 5 * KB))
    with pytest.raises(ClientError, match="index is too far behind its table") as refusal:
        db.put_item(TableName=table, Item=item(pk="one", colour="blue"))
    [reason] = refusal.value.response["throttlingReasons"]
    assert reason["reason"] == "IndexWriteKeyRangeThroughputExceeded"
    assert reason["resource"].endswith(f"table/{table}/index/by-colour")
    assert stored(db, table, pk="one")["colour"] == {"S": "red"}


def test_an_index_out_of_capacity_throttles_its_table_and_loses_nothing(start_cluster):
    db = start_cluster(burst_s=1, index_lag_s=1).db
    table = create_fed_table(db, index_on("colour", units=(1000, 1)), units=(1000, 1000))
    written = []

    def refusal():
        try:
            db.put_item(TableName=table, Item=item(pk=str(len(written)), colour="red"))
        except ClientError as error:
            return error.response
        written.append(str(len(written)))
        return None

    response = wait_for(refusal, "a refusal")
    assert response["Error"]["Code"] == "ProvisionedThroughputExceededException"
    [reason] = response["ThrottlingReasons"]
    assert reason["reason"] == "IndexWriteProvisionedThroughputExceeded"
    assert reason["resource"].endswith(f"table/{table}/index/by-colour")

    more = {"IndexName": "by-colour", "ProvisionedThroughput": provision(1000, 1000)}
    db.update_table(TableName=table, GlobalSecondaryIndexUpdates=[{"Update": more}])
    wait_for(lambda: refusal() is None, "writes to be taken again")
    assert wait_until_index_matches(db, table, "colour").keys() == set(written)
