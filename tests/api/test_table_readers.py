"""Defining global indexes, streams and time to live. Other tests show what they then do."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.client import create_table, definition, error_of, post, refused
from harness.cluster import wait_for
from harness.items import INVALID
from harness.tables import describe, maximum, provision, warm

OVER = "LimitExceededException"
STREAM_ON = {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}
STREAM_OFF = {"StreamEnabled": False}


def index(name, partition="x", sort="", **options):
    """Each letter of `partition` and `sort` is an attribute."""
    keys = [(key, "HASH") for key in partition] + [(key, "RANGE") for key in sort]
    return {
        "IndexName": name,
        "KeySchema": [{"AttributeName": key, "KeyType": kind} for key, kind in keys],
        "Projection": {"ProjectionType": "ALL"},
    } | options


def attributes(names, kind="S"):
    return [{"AttributeName": name, "AttributeType": kind} for name in names]


def indexed(name, *indexes, units=None):
    names = {key["AttributeName"] for each in indexes for key in each["KeySchema"]}
    table = definition(name, units=units)
    table["AttributeDefinitions"] += attributes(sorted(names))
    return table | {"GlobalSecondaryIndexes": list(indexes)}


def change(db, table, *updates, **options):
    reply = db.update_table(TableName=table, GlobalSecondaryIndexUpdates=updates, **options)
    return indexes_of(reply["TableDescription"])


def indexes_of(description):
    return {each["IndexName"]: each for each in description.get("GlobalSecondaryIndexes", [])}


def set_ttl(db, table, enabled, name="until"):
    wanted = {"Enabled": enabled, "AttributeName": name}
    reply = db.update_time_to_live(TableName=table, TimeToLiveSpecification=wanted)
    assert reply["TimeToLiveSpecification"] == wanted


def readers_of(cluster, table):
    return {p["index"] for p in cluster.status()["partitions"] if p["table"] == table} - {None}


def test_readers_come_and_go_with_their_table(cluster, db):
    wide = index("wide", "abcd", "efgh")
    wide["Projection"] = {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["v"]}
    created = db.create_table(**indexed("whole", wide), StreamSpecification=STREAM_ON)
    assert indexes_of(created["TableDescription"])["wide"]["IndexStatus"] == "CREATING"
    set_ttl(db, "whole", True)
    table = describe(db, "whole")
    assert table["AttributeDefinitions"] == attributes([*"abcdefgh", "pk"])
    expected = wide | {"IndexStatus": "ACTIVE", "IndexArn": table["TableArn"] + "/index/wide"}
    assert indexes_of(table)["wide"].items() >= expected.items()
    stream = f"(stream {table['LatestStreamLabel']})"
    wait_for(lambda: readers_of(cluster, "whole") == {"wide", stream, "(ttl)"}, "three readers")
    db.delete_table(TableName="whole")
    wait_for(lambda: readers_of(cluster, "whole") == {stream}, "only the stream to remain")
    db.create_table(**indexed("whole", wide), StreamSpecification=STREAM_ON)
    assert describe(db, "whole")["LatestStreamArn"] != table["LatestStreamArn"]


def test_no_request_reaches_an_internal_table(cluster, db):
    longest = "n" * 255
    db.create_table(**indexed(longest, index(longest)))
    assert not [name for name in db.list_tables()["TableNames"] if "!" in name]
    db.delete_table(TableName=longest)
    arn = db.create_table(**indexed("host", index("gsi")))["TableDescription"]["TableArn"]
    keys = [{"pk": {"S": "key"}}]
    for name in ("!host/gsi", arn.replace("host", "!host/gsi")):
        for operation, body in [
            ("DeleteTable", {"TableName": name}),
            ("Scan", {"TableName": name}),
            ("BatchGetItem", {"RequestItems": {name: {"Keys": keys}}}),
            ("TagResource", {"ResourceArn": name, "Tags": [{"Key": "k", "Value": "v"}]}),
        ]:
            error = error_of(post(cluster.endpoint, operation, body))
            assert error in (INVALID, "AccessDeniedException"), operation


def test_an_index_is_added_counted_and_deleted(cluster, db):
    table = create_table(db)
    for key in "abc":
        db.put_item(
            TableName=table, Item={"pk": {"S": key}} | ({"x": {"S": "1"}} if key < "c" else {})
        )

    def is_filled():
        found = indexes_of(describe(db, table))["late"]
        counts = found["ItemCount"], found["IndexSizeBytes"]
        return (
            found["IndexStatus"] == "ACTIVE"
            and "Backfilling" not in found
            and counts[0] == 2 <= counts[1]
        )

    for _ in range(2):
        added = change(db, table, {"Create": index("late")}, AttributeDefinitions=attributes("xy"))
        assert (added["late"]["IndexStatus"], added["late"]["Backfilling"]) == ("CREATING", False)
        wait_for(is_filled, "the backfill")
        assert describe(db, table)["AttributeDefinitions"] == attributes(["pk", "x"])
        deleted = change(db, table, {"Delete": {"IndexName": "late"}})
        assert deleted["late"]["IndexStatus"] == "DELETING"
        assert "GlobalSecondaryIndexes" not in describe(db, table)
        assert describe(db, table)["AttributeDefinitions"] == attributes(["pk"])
    wait_for(lambda: not readers_of(cluster, table), "the index's partitions to go")


def test_the_throughput_of_an_index_follows_the_billing_mode(cluster, db):
    def update(**wanted):
        return {"Update": {"IndexName": "gsi", **wanted}}

    def described(field):
        return indexes_of(describe(db, "billed"))["gsi"].get(field)

    def partitions():
        return sum(
            p["table"] == "billed" and p["index"] == "gsi" for p in cluster.status()["partitions"]
        )

    db.create_table(
        **indexed("billed", index("gsi", ProvisionedThroughput=provision(3, 4)), units=(1, 1))
    )
    with refused(INVALID, "for the index will not change"):
        change(db, "billed", update(ProvisionedThroughput=provision(3, 4)))
    changed = change(db, "billed", update(ProvisionedThroughput=provision(2, 1500)))
    assert changed["gsi"]["IndexStatus"] == "UPDATING"
    expected = provision(2, 1500) | {"NumberOfDecreasesToday": 1}
    assert changed["gsi"]["ProvisionedThroughput"].items() >= expected.items()
    assert described("WarmThroughput") == warm(3, 1500) | {"Status": "ACTIVE"}
    wait_for(lambda: partitions() == 2, "the index to split")

    db.update_table(TableName="billed", BillingMode="PAY_PER_REQUEST")
    assert described("ProvisionedThroughput").items() >= provision(0, 0).items()
    change(db, "billed", update(OnDemandThroughput=maximum(7, 8)))
    assert described("OnDemandThroughput") == maximum(7, 8)
    back = {"BillingMode": "PROVISIONED", "ProvisionedThroughput": provision(1, 1)}
    with refused(INVALID, "must be specified for index: gsi"):
        db.update_table(TableName="billed", **back)
    change(db, "billed", update(ProvisionedThroughput=provision(5, 6)), **back)
    assert described("ProvisionedThroughput").items() >= provision(5, 6).items()
    assert described("OnDemandThroughput") is None


def including(count):
    names = [f"a{i}" for i in range(count)]
    return {"Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": names}}


@pytest.mark.parametrize(
    ("indexes", "message"),
    [
        ([], "List of GlobalSecondaryIndexes is empty"),
        ([index(f"gsi{i}") for i in range(21)], "per-table limit of 20"),
        ([index("gsi"), index("gsi", "y")], "Duplicate index name: gsi"),
        ([index("gsi", "abcde")], "maximum of 4 HASH keys"),
        ([index("gsi", "a", "bcdef")], "maximum of 4 RANGE keys"),
        ([index("gsi", "", "a")], "first KeySchemaElement is not a HASH"),
        ([index("gsi", "ab", "a")], "the same name"),
        ([index("gsi", KeySchema=index("", "a", "b")["KeySchema"] * 2)], "must precede"),
        ([index(f"gsi{i}", **including(17)) for i in range(6)], "exceeds limit of 100"),
        ([index("gsi", ProvisionedThroughput=provision(1, 1))], "should not be specified"),
        ([index("gsi", OnDemandThroughput=maximum(-1, 1))], "for index gsi is outside"),
        ([index("gsi", WarmThroughput=warm(1, 1))], "for index gsi is lower"),
    ],
)
def test_a_bad_index_definition(db, indexes, message):
    with refused(INVALID, message):
        db.create_table(**indexed("never-made", *indexes))


@pytest.fixture(scope="module")
def full(db):
    small = {"ProvisionedThroughput": provision(1, 1)}
    db.create_table(
        **indexed("full", *(index(f"gsi{i}", **small) for i in range(20)), units=(1, 1))
    )
    yield "full"
    db.delete_table(TableName="full")


def deletion(name):
    return {"Delete": {"IndexName": name}}


@pytest.mark.parametrize(
    ("updates", "kind", "code", "message"),
    [
        ([], "S", INVALID, "from 1 to 20"),
        ([{}], "S", INVALID, "Exactly one of"),
        ([{"Create": index("new")} | deletion("gsi0")], "S", INVALID, "Exactly one of"),
        ([{"Update": {"IndexName": "gsi0"}}], "S", INVALID, "At least one of"),
        ([deletion("gsi0"), {"Create": index("gsi0")}], "S", INVALID, "update per index"),
        ([deletion("gsi0"), deletion("gsi1")], "S", OVER, "Only 1 online index"),
        ([deletion("absent")], "S", "ResourceNotFoundException", "Index absent"),
        ([{"Create": index("gsi0")}], "S", INVALID, "already exists"),
        ([{"Create": index("new")}], "N", INVALID, "cannot be redefined"),
        ([{"Create": index("new")}], "S", OVER, "per-table limit of 20"),
    ],
)
def test_a_refused_index_update_changes_nothing(db, full, updates, kind, code, message):
    before = describe(db, full)
    with refused(code, message):
        change(db, full, *updates, AttributeDefinitions=attributes("x", kind))
    assert describe(db, full) == before


def test_insights_are_switched_for_each_index(db, full):
    names = ["gsi3", "gsi7"]
    for name in names:
        db.update_contributor_insights(
            TableName=full, IndexName=name, ContributorInsightsAction="ENABLE"
        )
    described = db.describe_contributor_insights(TableName=full, IndexName="gsi3")
    assert (described["IndexName"], described["ContributorInsightsStatus"]) == ("gsi3", "ENABLED")
    listed, position = [], {}
    while position is not None:
        page = db.list_contributor_insights(TableName=full, MaxResults=6, **position)
        listed += page["ContributorInsightsSummaries"]
        position = {"NextToken": page["NextToken"]} if "NextToken" in page else None
    assert len(listed) == 21
    assert [s["IndexName"] for s in listed if s["ContributorInsightsStatus"] == "ENABLED"] == names
    with refused("ResourceNotFoundException", "absent"):
        db.describe_contributor_insights(TableName=full, IndexName="absent")


def test_each_stream_has_its_own_label(db):
    table = create_table(db)
    assert "LatestStreamArn" not in describe(db, table)
    labels = set()
    for _ in range(2):
        db.update_table(TableName=table, StreamSpecification=STREAM_ON)
        enabled = describe(db, table)
        label = enabled["LatestStreamLabel"]
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}", label)
        assert enabled["LatestStreamArn"] == f"{enabled['TableArn']}/stream/{label}"
        assert enabled.pop("StreamSpecification") == STREAM_ON
        with refused(INVALID, "already has an enabled stream"):
            db.update_table(TableName=table, StreamSpecification=STREAM_ON)
        db.update_table(TableName=table, StreamSpecification=STREAM_OFF)
        assert describe(db, table) == enabled
        labels.add(label)
    assert len(labels) == 2


def test_time_to_live_on_and_off(cluster, db):
    table = create_table(db)
    odd = 'un"til\\'
    with refused(INVALID, "already disabled"):
        set_ttl(db, table, False)
    set_ttl(db, table, True, odd)
    described = db.describe_time_to_live(TableName=table)["TimeToLiveDescription"]
    assert described == {"TimeToLiveStatus": "ENABLED", "AttributeName": odd}
    with refused(INVALID, "already enabled"):
        set_ttl(db, table, True, odd)
    with refused(INVALID, "active on a different AttributeName"):
        set_ttl(db, table, False)
    set_ttl(db, table, False, odd)
    described = db.describe_time_to_live(TableName=table)["TimeToLiveDescription"]
    assert described == {"TimeToLiveStatus": "DISABLED"}
    wait_for(lambda: not readers_of(cluster, table), "the list of expiries to go")


def test_the_end_of_a_backfill_neither_loses_nor_refuses_a_change(db):
    table = create_table(db, units=(1, 1))
    arn = describe(db, table)["TableArn"]
    tags = [{"Key": f"k{i:02}", "Value": ""} for i in range(12)]
    with ThreadPoolExecutor(1) as pool:
        tagging = pool.map(lambda tag: db.tag_resource(ResourceArn=arn, Tags=[tag]), tags)
        for units in range(2, 6):
            set_ttl(db, table, True)
            db.update_table(TableName=table, ProvisionedThroughput=provision(units, units))
            set_ttl(db, table, False)
        list(tagging)
    assert db.list_tags_of_resource(ResourceArn=arn)["Tags"] == tags
    assert describe(db, table)["ProvisionedThroughput"].items() >= provision(5, 5).items()
