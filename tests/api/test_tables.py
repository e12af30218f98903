import pytest
from harness.client import create_table, definition, dynamodb, get, put, refused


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

    assert db.delete_table(TableName="life")["TableDescription"]["TableStatus"] == "DELETING"
    assert "life" not in db.list_tables()["TableNames"]
    for call in (db.describe_table, db.delete_table):
        with refused("ResourceNotFoundException"):
            call(TableName="life")
    with refused("ResourceNotFoundException"):
        get(db, "life", "key")


def test_an_on_demand_table_with_the_longest_name(db):
    described = db.describe_table(TableName=create_table(db, "Az09_.-".ljust(255, "x")))["Table"]
    assert described["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"


def test_tables_are_listed_in_order_and_in_pages(db):
    names = [create_table(db, name) for name in ("zzz", "zzz-a", "zzzz")]
    page = db.list_tables(ExclusiveStartTableName="zzy", Limit=2)
    assert (page["TableNames"], page["LastEvaluatedTableName"]) == (names[:2], names[1])
    page = db.list_tables(ExclusiveStartTableName=names[1], Limit=1)
    assert page["TableNames"] == names[2:]
    assert "LastEvaluatedTableName" not in page
    pages = db.get_paginator("list_tables").paginate(PaginationConfig={"PageSize": 1})
    assert pages.build_full_result()["TableNames"] == sorted(db.list_tables()["TableNames"])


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
