"""Policies on tables and streams: what they bind, their revisions, and how long they last."""

import pytest
from harness.client import create_table, definition, get, put, refused
from harness.streams import Consumer, shards_of, streams_client
from harness.tenants import DENIED, Account, administer, policy, statement

STREAM = {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}


@pytest.fixture(scope="module")
def shop(keyed_cluster):
    return Account(keyed_cluster)


def test_a_tables_policy_allows_and_denies(shop):
    db = shop.owner.db
    table, other = create_table(db), create_table(db)
    ann, bob = (shop.user(statement("Allow", "PutItem"), name=name) for name in ("ann", "bob"))
    text = policy(
        statement("Allow", "GetItem", Principal=shop.principal()),
        statement("Deny", "PutItem", shop.arn(table), Principal=shop.principal("bob")),
    )
    db.put_resource_policy(ResourceArn=shop.arn(table), Policy=text)
    put(ann.db, table, "k", "v")
    assert get(ann.db, table, "k") == "v"
    for user, name in ((ann, other), (bob, table)):
        with refused(DENIED):
            get(user.db, name, "k")
    with refused(DENIED, "explicit deny in a resource-based policy"):
        put(bob.db, table, "k", "w")
    db.delete_resource_policy(ResourceArn=shop.arn(table))
    put(bob.db, table, "k", "w")
    with refused(DENIED):
        get(ann.db, table, "k")


def test_revisions(shop):
    db = shop.owner.db
    resource = {"ResourceArn": shop.arn(create_table(db))}
    first, second = (
        policy(statement("Allow", action, Principal="*")) for action in ("Scan", "Query")
    )
    with refused("PolicyNotFoundException"):
        db.get_resource_policy(**resource)
    assert "RevisionId" not in db.delete_resource_policy(**resource)
    one = db.put_resource_policy(**resource, Policy=first, ExpectedRevisionId="NO_POLICY")[
        "RevisionId"
    ]
    assert db.put_resource_policy(**resource, Policy=first)["RevisionId"] == one
    two = db.put_resource_policy(**resource, Policy=second, ExpectedRevisionId=one)["RevisionId"]
    for stale in (one, "NO_POLICY"):
        with refused("PolicyNotFoundException"):
            db.put_resource_policy(**resource, Policy=first, ExpectedRevisionId=stale)
        with refused("PolicyNotFoundException"):
            db.delete_resource_policy(**resource, ExpectedRevisionId=stale)
    for bad in ("{", second + " " * 20480, policy(statement("Allow", Principal={"AWS": "9" * 12}))):
        with refused("ValidationException", "Invalid policy document"):
            db.put_resource_policy(**resource, Policy=bad)
    stored = db.get_resource_policy(**resource)
    assert (stored["Policy"], stored["RevisionId"]) == (second, two)
    assert db.delete_resource_policy(**resource, ExpectedRevisionId=two)["RevisionId"] == two
    for rest, error in (
        ("x", "ResourceNotFound"),
        ("/stream/x", "ResourceNotFound"),
        ("/index/x", "Validation"),
    ):
        with refused(error + "Exception"):
            db.put_resource_policy(ResourceArn=resource["ResourceArn"] + rest, Policy=first)


def test_locking_oneself_out_needs_confirming_and_an_operator_undoes_it(shop):
    db = shop.owner.db
    resource = {"ResourceArn": shop.arn(create_table(db))}
    text = policy(statement("Deny", Principal="*"))
    with refused(DENIED, "ConfirmRemoveSelfResourceAccess"):
        db.put_resource_policy(**resource, Policy=text)
    db.put_resource_policy(**resource, Policy=text, ConfirmRemoveSelfResourceAccess=True)
    with refused(DENIED):
        db.delete_resource_policy(**resource)
    shop.user(Operator=True).db.delete_resource_policy(**resource)
    db.describe_table(TableName=resource["ResourceArn"])


def test_a_table_is_born_with_its_policy_and_takes_it_along(shop):
    db = shop.owner.db
    text = policy(statement("Deny", "PutItem", Principal="*"))
    maker = shop.user(statement("Allow", "CreateTable"))
    with refused(DENIED, "dynamodb:PutResourcePolicy"):
        maker.db.create_table(**definition("born"), ResourcePolicy=text)
    with refused(DENIED, "dynamodb:TagResource"):
        maker.db.create_table(**definition("born"), Tags=[{"Key": "k", "Value": "v"}])
    db.create_table(**definition("born"), ResourcePolicy=text)
    with refused(DENIED):
        put(db, "born", "k", "v")
    assert db.get_resource_policy(ResourceArn=shop.arn("born"))["Policy"] == text
    db.delete_table(TableName="born")
    create_table(db, "born")
    administer(shop.cluster, "ListAccounts")  # The router reads the catalog for this.
    put(db, "born", "k", "v")


@pytest.mark.parametrize("operation", ["DeleteResourcePolicy", "CreateBackup", "DescribeStream"])
def test_a_new_tables_policy_binds_more_than_items_at_once(shop, operation):
    """Routers poll for policies, and these calls come sooner."""
    ann = shop.user()
    name = f"new-{operation}"
    text = policy(statement("Deny", Principal=shop.principal()))
    reply = shop.owner.must(
        "CreateTable", **definition(name), StreamSpecification=STREAM, ResourcePolicy=text
    )
    request = {
        "ResourceArn": shop.arn(name),
        "TableName": name,
        "BackupName": "copy",
        "StreamArn": reply["TableDescription"]["LatestStreamArn"],
    }
    service = "DynamoDBStreams_20120810." if operation == "DescribeStream" else ""
    assert ann.error(service + operation, **request) == DENIED
    assert shop.owner.error(service + operation, **request) is None


def test_a_streams_policy_outlives_its_table(shop):
    db = shop.owner.db
    reply = db.create_table(**definition("brief"), StreamSpecification=STREAM)
    arn = reply["TableDescription"]["LatestStreamArn"]
    put(db, "brief", "k", "v")
    ann = shop.user()
    db.put_resource_policy(
        ResourceArn=arn, Policy=policy(statement("Deny", Principal=shop.principal()))
    )
    assert get(ann.db, "brief", "k") == "v"
    for _ in range(2):
        assert Consumer(streams_client(ann.endpoint, shop.owner.key), arn).wait_for(1)
        with refused(DENIED):
            shards_of(streams_client(ann.endpoint, ann.key), arn)
        shop.owner.call("DeleteTable", TableName="brief")
        administer(shop.cluster, "ListAccounts")
