"""Policies on keys: their actions, resources and conditions bind every way to the data."""

import json

import botocore.session
import pytest
from harness.client import create_table, definition, error_of, refused
from harness.streams import iterator_of, shards_of, streams_client
from harness.tenants import DENIED, Account, administer, policy, statement

STREAM = {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}


def s(text):
    return {"S": text}


def key(partition, sort="1"):
    return {"pk": s(partition), "sk": s(sort)}


def only(condition_key, *values, test="ForAllValues:StringEquals"):
    return {"Condition": {test: {f"dynamodb:{condition_key}": values}}}


@pytest.fixture(scope="module")
def shop(keyed_cluster):
    account = Account(keyed_cluster)
    table = definition("games", types="SS")
    table["AttributeDefinitions"].append({"AttributeName": "team", "AttributeType": "S"})
    indexes = [
        {
            "IndexName": name,
            "KeySchema": [{"AttributeName": "team", "KeyType": "HASH"}],
            "Projection": {"ProjectionType": projection},
        }
        for name, projection in (("whole", "ALL"), ("slim", "KEYS_ONLY"))
    ]
    reply = account.owner.db.create_table(
        **table, GlobalSecondaryIndexes=indexes, StreamSpecification=STREAM
    )
    account.stream = reply["TableDescription"]["LatestStreamArn"]
    for user in ("ann", "bob"):
        item = key(user) | {"team": s("red"), "score": s("7"), "secret": s("hidden")}
        account.owner.db.put_item(TableName="games", Item=item)
    return account


def allowed(user, operation, **request):
    """Whether it was let through, though its condition may then have failed."""
    reply = user.call(operation, **({"TableName": "games"} | request))
    assert error_of(reply) in (None, DENIED, "ConditionalCheckFailedException"), reply
    return error_of(reply) != DENIED and "AccessDenied" not in json.dumps(reply[1])


def query(value, name="pk", **more):
    values = {":k": s(value)} | more.pop("values", {})
    return {"KeyConditionExpression": f"{name} = :k", "ExpressionAttributeValues": values} | more


def reaching(partition):
    """Every way to reach an item of that partition key; where it can be, beside one of ann's."""
    both = [key("ann", "2"), key(partition, "3")]
    one = {"TableName": "games", "Key": both[1]}
    first = {"TableName": "games", "Key": both[0]}
    where = f"WHERE pk = '{partition}' AND sk = '3'"
    select = f"SELECT * FROM games {where}"
    check = {"ConditionExpression": "attribute_not_exists(nothing)"}
    yield "GetItem", one
    yield "PutItem", {"Item": both[1]}
    yield "UpdateItem", one
    yield "Query", query(partition)
    yield (
        "ExecuteStatement",
        {"Statement": f"SELECT * FROM games WHERE pk IN ['ann', '{partition}']"},
    )
    yield "ExecuteStatement", {"Statement": f"UPDATE games SET v = 1 {where}"}
    yield "BatchExecuteStatement", {"Statements": [{"Statement": select}]}
    yield "ExecuteTransaction", {"TransactStatements": [{"Statement": select}]}
    yield (
        "ExecuteTransaction",
        {"TransactStatements": [{"Statement": f"DELETE FROM games {where}"}]},
    )
    yield (
        "ExecuteStatement",
        {"Statement": f"INSERT INTO games VALUE {{'pk':'{partition}','sk':'3'}}"},
    )
    yield "BatchGetItem", {"RequestItems": {"games": {"Keys": both}}}
    yield "BatchWriteItem", {"RequestItems": {"games": [{"PutRequest": {"Item": k}} for k in both]}}
    yield "TransactGetItems", {"TransactItems": [{"Get": first}, {"Get": one}]}
    yield (
        "TransactWriteItems",
        {"TransactItems": [{"Delete": first}, {"ConditionCheck": one | check}]},
    )
    yield "DeleteItem", one


@pytest.mark.parametrize(
    "statements",
    [
        [statement("Allow", **only("LeadingKeys", "${aws:username}"))],
        [statement("Allow", **only("LeadingKeys", "a*", test="ForAnyValue:StringLike"))],
        [statement("Allow"), statement("Deny", **only("LeadingKeys", "bob"))],
    ],
)
def test_leading_keys_bind_every_way_in(shop, statements):
    ann = shop.user(*statements)
    for operation, request in reaching("ann"):
        assert allowed(ann, operation, **request), request
    for operation, request in reaching("bob"):
        assert not allowed(ann, operation, **request), request
    # Neither the denied part of a batch or a transaction took effect, nor the rest.
    assert len(shop.owner.db.scan(TableName="games", ConsistentRead=True)["Items"]) == 2
    assert not allowed(ann, "Scan")
    assert not allowed(ann, "Scan", ExclusiveStartKey=key("ann"))
    assert not allowed(
        ann, "Scan", IndexName="slim", ExclusiveStartKey=key("ann") | {"team": s("ann")}
    )
    for where in ("sk = '1'", "pk = 'ann' OR sk = '1'", "pk > 'ann'"):
        assert not allowed(ann, "ExecuteStatement", Statement=f"SELECT * FROM games WHERE {where}")
    assert not allowed(ann, "DeleteTable")
    streams = streams_client(ann.endpoint, ann.key)
    owners = streams_client(ann.endpoint, shop.owner.key)
    iterator = iterator_of(owners, shop.stream, shards_of(owners, shop.stream)[0])
    with refused(DENIED, "dynamodb:GetRecords"):
        streams.get_records(ShardIterator=iterator)


@pytest.mark.parametrize(
    ("kind", "named", "own", "other"), [("N", "15", "1.50e1", "150"), ("B", "AAE=", "AAE=", "AAI=")]
)
def test_leading_keys_of_other_types(shop, kind, named, own, other):
    table = create_table(shop.owner.db, types=kind)
    ann = shop.user(statement("Allow", **only("LeadingKeys", named)))
    assert allowed(ann, "GetItem", TableName=table, Key={"pk": {kind: own}})
    assert not allowed(ann, "GetItem", TableName=table, Key={"pk": {kind: other}})


def naming(name):
    """Every way to read, test or write that attribute."""
    one = {"TableName": "games", "Key": key("ann", "9")}
    shown = {"ProjectionExpression": "score"}
    where = "WHERE pk = 'ann' AND sk = '9'"
    never = {"ConditionExpression": "attribute_exists(pk)"}
    yield (
        "GetItem",
        one | {"ProjectionExpression": "#n.a[1]", "ExpressionAttributeNames": {"#n": name}},
    )
    yield "GetItem", one | {"AttributesToGet": [name]}
    yield "PutItem", {"Item": one["Key"] | {name: s("x")}} | never
    yield "UpdateItem", one | never | {"UpdateExpression": f"REMOVE {name}"}
    yield "UpdateItem", one | never | {"UpdateExpression": f"SET score = if_not_exists({name}, pk)"}
    yield "DeleteItem", one | {"ConditionExpression": f"size({name}) = pk"}
    yield "Query", query("ann", FilterExpression=f"attribute_exists({name})", **shown)
    yield "Query", query("red", "team", IndexName="whole", ProjectionExpression=name)
    yield "Scan", {"Select": "COUNT", "FilterExpression": f"attribute_exists({name})"}
    yield (
        "BatchGetItem",
        {"RequestItems": {"games": {"Keys": [one["Key"]], "AttributesToGet": [name]}}},
    )
    yield "TransactGetItems", {"TransactItems": [{"Get": one | {"ProjectionExpression": name}}]}
    yield "ExecuteStatement", {"Statement": f"SELECT {name} FROM games"}
    yield "ExecuteStatement", {"Statement": f"SELECT team.a, {name}.b FROM games"}
    yield "UpdateItem", one | {"Expected": {name: {"Value": s("x")}}}
    yield "ExecuteStatement", {"Statement": f"UPDATE games SET score = {name} {where}"}
    filtered = {"Statement": f"SELECT score FROM games {where} AND {name} = 'x'"}
    yield "BatchExecuteStatement", {"Statements": [filtered]}
    yield "ExecuteTransaction", {"TransactStatements": [filtered]}


@pytest.mark.parametrize(
    "statements",
    [
        [statement("Allow", **only("Attributes", "pk", "sk", "team", "score"))],
        [
            statement("Allow"),
            statement("Deny", **only("Attributes", "secret", test="ForAnyValue:StringEquals")),
        ],
    ],
)
def test_attributes_bind_every_way_in(shop, statements):
    ann = shop.user(*statements)
    for operation, request in naming("score"):
        assert allowed(ann, operation, **request), request
    for operation, request in naming("secret"):
        assert not allowed(ann, operation, **request), request
    one = {"Key": key("ann")}
    old_on_failure = {
        "ConditionExpression": "attribute_not_exists(pk)",
        "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
    }
    where = "WHERE pk = 'ann' AND sk = '1'"
    failing = old_on_failure | {"Statement": f"DELETE FROM games {where} AND score = 0"}
    whole = {"Statement": f"SELECT * FROM games {where}"}
    named = one | {"TableName": "games"}
    for operation, request in [
        ("ExecuteStatement", {"Statement": f"DELETE FROM games {where} RETURNING ALL OLD *"}),
        ("ExecuteStatement", failing),
        ("BatchExecuteStatement", {"Statements": [failing]}),
        ("BatchExecuteStatement", {"Statements": [whole]}),
        ("ExecuteTransaction", {"TransactStatements": [failing]}),
        ("ExecuteTransaction", {"TransactStatements": [whole]}),
        ("TransactWriteItems", {"TransactItems": [{"ConditionCheck": named | old_on_failure}]}),
        ("TransactGetItems", {"TransactItems": [{"Get": named}]}),
        ("BatchGetItem", {"RequestItems": {"games": {"Keys": [key("ann")]}}}),
        ("CreateBackup", {"BackupName": "copy"}),
        ("ExportTableToPointInTime", {"TableArn": "games", "S3Bucket": f"{shop.id}-copy"}),
        ("RestoreTableToPointInTime", {"SourceTableName": "games", "TargetTableName": "copy"}),
        ("GetItem", one),
        ("Scan", {}),
        ("Scan", {"IndexName": "whole"}),
        ("UpdateItem", one | {"ReturnValues": "ALL_NEW"}),
        ("DeleteItem", one | old_on_failure),
        ("ExecuteStatement", {"Statement": "SELECT * FROM games WHERE pk = 'ann'"}),
    ]:
        assert not allowed(ann, operation, **request), request
    assert allowed(ann, "Scan", IndexName="slim")


def test_an_index_is_a_resource_with_its_own_leading_key(shop):
    ann = shop.user(statement("Allow", resources=shop.arn("games")))
    assert allowed(ann, "Scan")
    assert not allowed(ann, "Scan", IndexName="slim")
    assert not allowed(ann, "ExecuteStatement", Statement='SELECT * FROM "games"."slim"')
    bob = shop.user(
        statement("Allow", "Query", shop.arn("*/index/s*"), **only("LeadingKeys", "red"))
    )
    assert allowed(bob, "Query", **query("red", "team", IndexName="slim"))
    assert not allowed(bob, "Query", **query("blue", "team", IndexName="slim"))
    assert not allowed(bob, "Query", **query("red", "team", IndexName="whole"))
    assert not allowed(bob, "Query", **query("red"))


def test_actions_are_named_as_in_aws(shop):
    within = only("EnclosingOperation", "TransactGetItems", test="StringEquals")
    no_scans = {"Condition": {"Bool": {"dynamodb:FullTableScan": False}}}
    ann = shop.user(
        statement("Allow", "GetItem", **within), statement("Allow", "PartiQLSelect", **no_scans)
    )
    one = {"TableName": "games", "Key": key("ann")}
    assert allowed(ann, "TransactGetItems", TransactItems=[{"Get": one}])
    assert not allowed(ann, "GetItem", **one)
    assert allowed(ann, "ExecuteStatement", Statement="SELECT * FROM games WHERE pk = 'ann'")
    assert not allowed(ann, "ExecuteStatement", Statement="SELECT * FROM games")
    assert not allowed(ann, "Query", **query("ann"))


def test_a_refusal_says_who_what_and_why_and_no_more(shop):
    ann = shop.user(statement("Allow", "Query"))
    for table, wanted in (("games", key("ann")), ("games", {"x": s("x")}), ("absent", key("ann"))):
        message = (
            f"User: {shop.principal()['AWS']} is not authorized to perform: dynamodb:GetItem on "
            f"resource: {shop.arn(table)} because no identity-based policy allows"
        )
        with refused(DENIED, message):
            ann.db.get_item(TableName=table, Key=wanted)


def test_a_keys_policy_can_be_replaced(shop):
    ann = shop.user(statement("Allow", "Query"))
    administer(
        shop.cluster, "UpdateKey", KeyId=ann.key[0], Policy=policy(statement("Allow", "Scan"))
    )
    assert allowed(ann, "Scan")
    assert not allowed(ann, "Query", **query("ann"))


def test_every_action_can_be_denied_and_a_misspelt_one_is_refused(shop):
    session = botocore.session.get_session()
    actions = {"ConditionCheckItem", "CreateTableReplica", "DeleteTableReplica"}
    actions |= {f"PartiQL{verb}" for verb in ("Select", "Insert", "Update", "Delete")}
    for service in ("dynamodb", "dynamodbstreams"):
        names = session.get_service_model(service).operation_names
        actions |= {name for name in names if "Transact" not in name and "Execute" not in name}
    ann = shop.user(statement("Allow"), statement("Deny", " ".join(actions)))
    assert not allowed(ann, "Scan")

    misspelt = policy(statement("Deny", "Scna", shop.arn("games"), Principal="*"))
    with refused("ValidationException", "'dynamodb:Scna' matches no action"):
        shop.owner.db.put_resource_policy(ResourceArn=shop.arn("games"), Policy=misspelt)


def test_a_replica_needs_its_own_action(shop):
    ann = shop.user(statement("Allow", "UpdateTable"))
    for action in ("Create", "Delete"):
        with refused(DENIED, f"dynamodb:{action}TableReplica"):
            ann.db.update_table(TableName="games", ReplicaUpdates=[{action: {"RegionName": "eu"}}])


def test_a_backup_is_reached_only_under_its_own_table(shop):
    table = create_table(shop.owner.db)
    arn = shop.owner.db.create_backup(TableName=table, BackupName="kept")["BackupDetails"][
        "BackupArn"
    ]
    ann = shop.user(statement("Allow", resources=shop.arn("games*")))
    with refused(DENIED):
        ann.db.restore_table_from_backup(BackupArn=arn, TargetTableName="games2")
    with refused("BackupNotFoundException"):
        ann.db.restore_table_from_backup(
            BackupArn=arn.replace(table, "games"), TargetTableName="games2"
        )
    stranger = Account(shop.cluster)
    assert stranger.owner.db.list_backups()["BackupSummaries"] == []
    with refused("BackupNotFoundException"):
        stranger.owner.db.describe_backup(BackupArn=arn.replace(shop.id, stranger.id))
