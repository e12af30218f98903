"""Creating, describing, listing and deleting tables."""

import pytest
from harness.client import create_table, definition, dynamodb, get, post, put, refused
from harness.tables import describe, maximum, provision, warm


def test_the_life_of_a_table(db):
    wanted = definition("life", types="NB", units=(7, 3))
    assert db.create_table(**wanted)["TableDescription"]["TableStatus"] == "CREATING"
    described = db.describe_table(TableName="life")["Table"]
    assert described["TableStatus"] == "ACTIVE"
    assert described["TableArn"].endswith(":table/life")
    assert described["KeySchema"] == wanted["KeySchema"]
    assert described["AttributeDefinitions"] == wanted["AttributeDefinitions"]
    assert described["ProvisionedThroughput"].items() >= wanted["ProvisionedThroughput"].items()
    with refused("ResourceInUseException"):
        db.create_table(**wanted)

    deleted = db.delete_table(TableName="life")["TableDescription"]
    assert (deleted["TableStatus"], deleted["TableId"]) == ("DELETING", described["TableId"])
    assert not deleted.keys() & {"KeySchema", "AttributeDefinitions", "CreationDateTime"}
    assert "life" not in db.list_tables()["TableNames"]
    for call in (db.describe_table, db.delete_table):
        with refused("ResourceNotFoundException"):
            call(TableName="life")
    with refused("ResourceNotFoundException"):
        get(db, "life", "key")


def test_an_on_demand_table_with_the_longest_name(db):
    described = db.describe_table(TableName=create_table(db, "Az09_.-".ljust(255, "x")))["Table"]
    assert described["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"
    assert set(described["ProvisionedThroughput"].values()) == {0}
    assert described["WarmThroughput"] == warm(12000, 4000) | {"Status": "ACTIVE"}


def test_tables_are_listed_in_order_and_in_pages(db):
    names = [create_table(db, name) for name in ("zzz", "zzz-a", "zzzz")]
    page = db.list_tables(ExclusiveStartTableName="zzy", Limit=2)
    assert (page["TableNames"], page["LastEvaluatedTableName"]) == (names[:2], names[1])
    page = db.list_tables(ExclusiveStartTableName=names[1], Limit=1)
    assert page["TableNames"] == names[2:]
    assert "LastEvaluatedTableName" not in page
    pages = db.get_paginator("list_tables").paginate(PaginationConfig={"PageSize": 1})
    listed = pages.build_full_result()["TableNames"]
    assert listed == sorted(set(listed))
    assert listed[:100] == db.list_tables()["TableNames"]


@pytest.mark.parametrize("limit", [0, 101])
def test_a_bad_limit(db, limit):
    with refused("ValidationException", "at 'limit'"):
        db.list_tables(Limit=limit)


def schema(*keys):
    return {"KeySchema": [{"AttributeName": name, "KeyType": kind} for name, kind in keys]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"TableName": "ab"}, "length greater than or equal to 3"),
        ({"TableName": "x" * 256}, "length less than or equal to 255"),
        ({"TableName": "a b c"}, "regular expression pattern"),
        ({"TableName": "abc\0def"}, "regular expression pattern"),
        (schema(), "length greater than or equal to 1"),
        (schema(("pk", "RANGE")), "first KeySchemaElement is not a HASH"),
        (schema(("pk", "HASH"), ("sk", "HASH")), "second KeySchemaElement is not a RANGE"),
        (schema(("pk", "HASH"), ("pk", "RANGE")), "have the same name"),
        (schema(("other", "HASH")), "not defined in AttributeDefinitions"),
        (schema(("pk", "HASH")), "does not exactly match"),
        (definition("bad", types=["BOOL"]), "enum value set: [B, N, S]"),
        ({"BillingMode": "FREE"}, "enum value set"),
        ({"BillingMode": "PROVISIONED"}, "must both be specified"),
        (definition("bad", units=(1, 1)), "Neither ReadCapacityUnits nor"),
        (definition("bad", units=(0, 1)), "value greater than or equal to 1"),
        (definition("bad", types="S") | schema(("pk", "HASH"), ("sk", "RANGE")), "no definition"),
        ({"TableClass": "GLACIER"}, "Invalid table-class"),
        ({"WarmThroughput": {}}, "at least one of"),
        ({"WarmThroughput": warm(12000, 3999)}, "lower than initial throughput for OnDemand"),
        (
            definition("bad", types="SS", units=(5, 5))
            | {"BillingMode": "PROVISIONED", "WarmThroughput": warm(4, 5)},
            "lower than ReadCapacityUnits",
        ),
        ({"OnDemandThroughput": maximum(1, 0)}, "MaxWriteRequestUnits for OnDemandThroughput"),
        ({"OnDemandThroughput": maximum(-1, 1)}, "outside of valid range"),
        ({"StreamSpecification": {"StreamEnabled": True}}, "StreamViewType is required"),
        (
            {"StreamSpecification": {"StreamEnabled": False, "StreamViewType": "KEYS_ONLY"}},
            "should not be specified",
        ),
        ({"SSESpecification": {"Enabled": True}}, "does not support encryption"),
        ({"SSESpecification": {"Enabled": False, "SSEType": "KMS"}}, "if Enabled is false"),
        ({"Tags": [{"Key": "no!", "Value": ""}]}, "Tag Key provided is invalid"),
    ],
)
def test_a_bad_definition(db, change, message):
    with refused("ValidationException", message):
        db.create_table(**definition("bad", types="SS") | change)


def test_too_much_throughput(db):
    with refused("LimitExceededException"):
        create_table(db, units=(2**62, 2**62))


def test_another_router_sees_a_table_deleted_and_made_again(cluster, db):
    other = dynamodb(cluster.add_router())
    with refused("ResourceNotFoundException"):
        get(other, "again", "key")
    create_table(db, "again")
    put(other, "again", "key", "first")

    db.delete_table(TableName="again")
    create_table(db, "again")
    assert get(other, "again", "key", consistent=False) is None
    put(other, "again", "key", "second")
    assert get(db, "again", "key") == "second"

    # The other router's cached schema would refuse this key.
    db.delete_table(TableName="again")
    create_table(db, "again", types="N")
    other.put_item(TableName="again", Item={"pk": {"N": "1"}})

    db.delete_table(TableName="again")
    with refused("ResourceNotFoundException"):
        other.put_item(TableName="again", Item={"pk": {"N": "1"}})


def test_options_are_described(db):
    db.create_table(
        **definition("options"),
        TableClass="STANDARD_INFREQUENT_ACCESS",
        OnDemandThroughput=maximum(10, 20),
        StreamSpecification={"StreamEnabled": False},
        SSESpecification={"Enabled": False},
    )
    described = describe(db, "options")
    assert described["TableClassSummary"] == {"TableClass": "STANDARD_INFREQUENT_ACCESS"}
    assert described["OnDemandThroughput"] == maximum(10, 20)
    assert not described.keys() & {"StreamSpecification", "SSEDescription", "LocalSecondaryIndexes"}


def test_warm_throughput_makes_more_partitions(cluster, db):
    db.create_table(**definition("warm"), WarmThroughput={"WriteUnitsPerSecond": 5500})
    assert describe(db, "warm")["WarmThroughput"] == warm(12000, 5500) | {"Status": "ACTIVE"}
    assert len(cluster.partitions("warm")) == 6


def index(name="by-a", keys=("pk", "a"), projection="ALL", included=None):
    attributes = {} if included is None else {"NonKeyAttributes": included}
    return schema(*zip(keys, ("HASH", "RANGE"), strict=False)) | {
        "IndexName": name,
        "Projection": {"ProjectionType": projection} | attributes,
    }


def indexed(name, indexes, types="SS", attributes="a"):
    table = definition(name, types=types)
    table["AttributeDefinitions"] += [
        {"AttributeName": a, "AttributeType": "N"} for a in attributes
    ]
    return table | {"LocalSecondaryIndexes": indexes}


def test_local_indexes_are_described(db):
    indexes = [
        index("all"),
        index("keys", projection="KEYS_ONLY"),
        index("some", ("pk", "b"), "INCLUDE", ["x", 'quo"te']),
        index("most", ("pk", "b"), "INCLUDE", [f"x{i}" for i in range(20)]),
        index("same", ("pk", "sk")),
    ]
    db.create_table(**indexed("indexed", indexes, attributes="ba"))
    described = describe(db, "indexed")
    assert [a["AttributeName"] for a in described["AttributeDefinitions"]] == ["a", "b", "pk", "sk"]
    empty = {"ItemCount": 0, "IndexSizeBytes": 0}
    assert described["LocalSecondaryIndexes"] == [
        wanted | empty | {"IndexArn": f"{described['TableArn']}/index/{wanted['IndexName']}"}
        for wanted in indexes
    ]
    assert "LocalSecondaryIndexes" not in db.delete_table(TableName="indexed")["TableDescription"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (indexed("bad", []), "List of LocalSecondaryIndexes is empty"),
        (indexed("bad", [index()], types="S"), "Table KeySchema does not have a range key"),
        (indexed("bad", [index(f"by-{i}") for i in range(6)]), "per-table limit of 5"),
        (indexed("bad", [index(), index()]), "Duplicate index name: by-a"),
        (indexed("bad", [index("a")]), "localSecondaryIndexes.1.member.indexName"),
        (indexed("bad", [index(keys=["pk"])]), "does not have a range key for index: by-a"),
        (indexed("bad", [index(keys=["sk", "a"])]), "same leading hash key"),
        (indexed("bad", [index(keys=["pk", "pk"])]), "have the same name"),
        (indexed("bad", [index(keys=["pk", "b"])]), "[pk, b], AttributeDefinitions: [a, pk, sk]"),
        (indexed("bad", [index()], attributes="ab"), "[a, b, pk, sk], keys used: [a, pk, sk]"),
        (indexed("bad", [index()], attributes="aa"), "Attribute Name is duplicated: a"),
        (indexed("bad", [index(projection=None)]), "Unknown ProjectionType: null"),
        (indexed("bad", [index(projection="INCLUDE")]), "NonKeyAttributes is not specified"),
        (indexed("bad", [index(included=["x"])]), "is ALL, but NonKeyAttributes is specified"),
        (indexed("bad", [index(projection="INCLUDE", included=["x", "x"])]), "Duplicate element"),
        (indexed("bad", [index(projection="INCLUDE", included=["x"] * 21)]), "equal to 20"),
        (indexed("bad", [index(projection="INCLUDE", included=["x\0y"])]), "NUL character"),
    ],
)
def test_a_bad_local_index(db, table, message):
    with refused("ValidationException", message):
        db.create_table(**table)


def test_counts_are_exact_at_once(db):
    def counts():
        described = describe(db, "counted")
        return described["ItemCount"], described["TableSizeBytes"]

    db.create_table(**definition("counted"))
    assert counts() == (0, 0)
    for key in "abcdefgh":
        put(db, "counted", key, "123456")
    assert counts() == (8, 80)
    put(db, "counted", "a", "1")
    db.delete_item(TableName="counted", Key={"pk": {"S": "b"}})
    assert counts() == (7, 65)


def test_an_index_counts_the_items_that_have_its_key(db):
    db.create_table(**indexed("sparse", [index(), index("by-b", ("pk", "b"))], attributes="ab"))
    for sort_key, attributes in enumerate(["", "a", "a", "ab"]):
        item = {"pk": {"S": "p"}, "sk": {"S": str(sort_key)}} | {a: {"N": "1"} for a in attributes}
        db.put_item(TableName="sparse", Item=item)
    described = describe(db, "sparse")
    by_a, by_b = described["LocalSecondaryIndexes"]
    assert (described["ItemCount"], by_a["ItemCount"], by_b["ItemCount"]) == (4, 3, 1)
    assert by_a["IndexSizeBytes"] > by_b["IndexSizeBytes"] > 0


def test_what_terraform_refreshes_by_name_or_arn(db, table):
    for name in (table, describe(db, table)["TableArn"]):
        assert describe(db, name)["TableName"] == table
        expiry = db.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
        assert expiry == {"TimeToLiveStatus": "DISABLED"}
        backups = db.describe_continuous_backups(TableName=name)["ContinuousBackupsDescription"]
        assert backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "DISABLED"
    for call in (db.describe_table, db.describe_time_to_live):
        with refused("ResourceNotFoundException", "Requested resource not found: Table: absent"):
            call(TableName="absent")
    with refused("TableNotFoundException", "Table not found: absent"):
        db.describe_continuous_backups(TableName="absent")


def test_the_limits_described_can_be_reached_and_not_passed(db):
    limits = db.describe_limits()
    reads, writes = limits["TableMaxReadCapacityUnits"], limits["TableMaxWriteCapacityUnits"]
    table = create_table(db, units=(1, 1))
    db.update_table(TableName=table, ProvisionedThroughput=provision(reads, writes))
    with refused("LimitExceededException"):
        db.update_table(TableName=table, ProvisionedThroughput=provision(reads + 1, writes))
    db.delete_table(TableName=table)  # Before it has split into thousands of partitions.


def test_the_endpoint_is_the_one_that_the_client_used(cluster, db):
    (endpoint,) = db.describe_endpoints()["Endpoints"]
    assert f"http://{endpoint['Address']}" == cluster.endpoint
    by_name = cluster.endpoint.replace("127.0.0.1", "localhost")
    _, reply = post(by_name, "DescribeEndpoints", {})
    assert f"http://{reply['Endpoints'][0]['Address']}" == by_name
