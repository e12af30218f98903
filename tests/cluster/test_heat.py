"""Splitting for heat and ahead of need, and `stator top`."""

import json
import random
from contextlib import suppress

import pytest
from botocore.exceptions import ClientError
from harness.client import create_table
from harness.cluster import run, wait_for
from harness.feeds import create_fed_table, index_on
from harness.tables import describe, provision, warm

KEY = ("root", "secret")
ONE_PARTITION = (1500, 500)


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    """The ceiling is low enough for one slow client to reach."""
    return start_module_cluster(key=KEY, split_heat_s=1, partition_write_units=20)


def top(cluster, *flags):
    done = cluster.command("top", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in flags else done.stdout


def offer(db, table, items):
    """Returns those that were not throttled."""
    taken = []
    for item in items:
        with suppress(ClientError):
            db.put_item(TableName=table, Item=item)
            taken.append(item)
    return taken


def watch(db, table, mode="ACCESSED_AND_THROTTLED_KEYS"):
    db.update_contributor_insights(
        TableName=table, ContributorInsightsAction="ENABLE", ContributorInsightsMode=mode
    )


def test_a_hot_collection_splits_and_keeps_its_items(cluster):
    db, rng, written = cluster.db, random.Random(1), set()
    table = create_table(db, types="SN", units=ONE_PARTITION)

    def has_split():
        items = [{"pk": {"S": "hot"}, "sk": {"N": str(rng.randrange(1000))}} for _ in range(30)]
        written.update(int(item["sk"]["N"]) for item in offer(db, table, items))
        return len(cluster.partitions(table)) > 1

    wait_for(has_split, "a split")
    for forward in (True, False):
        page = db.query(
            TableName=table,
            KeyConditionExpression="pk = :p",
            ExpressionAttributeValues={":p": {"S": "hot"}},
            ScanIndexForward=forward,
            ConsistentRead=True,
        )
        found = [int(item["sk"]["N"]) for item in page["Items"]]
        assert found == sorted(written, reverse=not forward)
    wait_for(lambda: describe(db, table)["ItemCount"] == len(written), "an exact count")


def test_top_names_a_hot_item_and_says_why_it_does_not_split(cluster):
    db = cluster.db
    table = create_table(db, types="SN", units=ONE_PARTITION)
    watch(db, table)
    hot = {"pk": {"S": 'é"\x1b[2J\x9b'}, "sk": {"N": "1.5"}}

    def declined():
        offer(db, table, [hot] * 30)
        report = top(cluster, "--json", "--table", table)
        explained = any(row["declined"] for row in report["partitions"])
        return explained and report["throttled_items"] and report

    report = wait_for(declined, "a verdict")
    assert [row["declined"] for row in report["partitions"]] == ["the load is on one item"]
    for kind in ("busy", "throttled"):
        assert [row["key"] for row in report[f"{kind}_items"]] == [hot]
        assert [row["key"] for row in report[f"{kind}_partition_keys"]] == [{"pk": hot["pk"]}]
    assert 'pk=é"\\u001b[2J\\u009b sk=1.5\n' in top(cluster, "--once")
    assert len(cluster.partitions(table)) == 1


def test_keys_are_counted_only_where_it_was_asked_for(cluster):
    db = cluster.db
    tables = off, throttled_only, on = [create_table(db) for _ in range(3)]
    watch(db, throttled_only, "THROTTLED_KEYS")
    watch(db, on)
    keys = [{"pk": {"S": name}} for name in ("often", "seldom")]

    def ranked(table):
        report = top(cluster, "--json", "--table", table)
        return [row["key"] for row in report["busy_partition_keys"]]

    for table in tables:
        db.batch_get_item(RequestItems={table: {"Keys": keys}})
        db.get_item(TableName=table, Key=keys[0])
        db.scan(TableName=table, ExclusiveStartKey={"pk": {"S": "cursor"}})
    assert (ranked(off), ranked(throttled_only), ranked(on)) == ([], [], keys)


def test_top_shows_a_table_with_its_global_indexes(cluster):
    db = cluster.db
    table = create_fed_table(db, index_on("colour"))
    index = f"!{table}/by-colour"
    db.update_contributor_insights(
        TableName=table, IndexName="by-colour", ContributorInsightsAction="ENABLE"
    )

    def shows_both():
        offer(db, table, [{"pk": {"S": "a"}, "colour": {"S": "red"}}])
        with suppress(ClientError):
            db.query(
                TableName=table,
                IndexName="by-colour",
                KeyConditionExpression="colour = :c",
                ExpressionAttributeValues={":c": {"S": "red"}},
            )
        report = top(cluster, "--json", "--table", table)
        busy = {row["table"] for row in report["partitions"]}
        return busy == {table, index} and report["busy_partition_keys"]

    keys = wait_for(shows_both, "the table and its index")
    assert [(row["table"], row["key"]) for row in keys] == [(index, {"colour": {"S": "red"}})]


def test_top_needs_the_key_and_sound_flags(cluster):
    assert run("stator", "top", "--endpoint", cluster.endpoint).returncode == 1
    for flags, complaint in [(["--limit=x"], "number of rows"), (["--limit=101"], "100")]:
        done = cluster.command("top", *flags)
        assert done.returncode != 0
        assert complaint in done.stderr


def test_a_table_splits_ahead_of_need(cluster):
    db = cluster.db
    table = create_table(db, units=(1, 100))
    written = offer(db, table, [{"pk": {"S": str(i)}} for i in range(10)])
    db.update_table(TableName=table, ProvisionedThroughput=provision(6000, 1000))
    wait_for(lambda: len(cluster.partitions(table)) == 3, "three partitions")
    db.update_table(TableName=table, WarmThroughput=warm(6000, 9000))
    wait_for(lambda: len(cluster.partitions(table)) == 9, "nine partitions")
    assert db.scan(TableName=table, ConsistentRead=True)["Count"] == len(written)
    wait_for(lambda: describe(db, table)["ItemCount"] == len(written), "an exact count")
