"""Tagging tables, and the limits on tags."""

import pytest
from harness.client import create_table, definition, refused
from harness.tables import describe, tag_list, tags_of

ACCOUNT = "arn:aws:dynamodb:us-east-1:000000000000"


@pytest.fixture(scope="module")
def arn(db, table):
    return describe(db, table)["TableArn"]


def test_tags_are_added_replaced_and_removed(db):
    created = db.create_table(**definition("tagged"), Tags=tag_list({"a": "1", "b": "2"}))
    arn = created["TableDescription"]["TableArn"]
    assert tags_of(db, arn) == {"a": "1", "b": "2"}
    added = {"b": "", "B": "+-=._:/@ ", "ж" * 128: "字" * 256}
    db.tag_resource(ResourceArn=arn, Tags=tag_list(added))
    assert tags_of(db, arn) == {"a": "1"} | added
    db.untag_resource(ResourceArn=arn, TagKeys=["a", "never set"])
    db.update_table(TableName=arn, TableClass="STANDARD")
    assert tags_of(db, arn) == added

    db.delete_table(TableName=arn)
    create_table(db, "tagged")
    assert tags_of(db, arn) == {}


def test_the_limit_counts_the_tags_that_a_table_has(db):
    arn = describe(db, create_table(db))["TableArn"]
    full = {str(i): "old" for i in range(50)}
    db.tag_resource(ResourceArn=arn, Tags=tag_list(full))
    db.tag_resource(ResourceArn=arn, Tags=tag_list({"0": "new"}))
    with refused("ValidationException", "Number of Tags"):
        db.tag_resource(ResourceArn=arn, Tags=tag_list({"1": "new", "50": "new"}))
    assert tags_of(db, arn) == full | {"0": "new"}


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ([], "one Tag needs to be provided"),
        (tag_list({"": "v"}), "greater than or equal to 1"),
        (tag_list({"k" * 129: "v"}), "less than or equal to 128"),
        (tag_list({"k": "v" * 257}), "less than or equal to 256"),
        (tag_list({"k!": "v"}), "Tag Key provided is invalid"),
        (tag_list({"k\0": "v"}), "Tag Key provided is invalid"),
        (tag_list({"k": "€"}), "Tag Value provided is invalid"),
        (tag_list({"aws:k": "v"}), "prefixed with aws:"),
        (tag_list({"k": "v"}) * 2, "Duplicate Tag Key"),
        (tag_list({str(i): "" for i in range(51)}), "Number of Tags"),
        (tag_list({str(i): "v" * 256 for i in range(40)}), "max size limit of 10240 bytes"),
    ],
)
def test_bad_tags(db, arn, tags, message):
    with refused("ValidationException", message):
        db.tag_resource(ResourceArn=arn, Tags=tags)
    assert tags_of(db, arn) == {}


@pytest.mark.parametrize("keys", [[], [""], ["k!"], ["aws:k"], ["k"] * 51])
def test_bad_keys_to_remove(db, arn, keys):
    with refused("ValidationException"):
        db.untag_resource(ResourceArn=arn, TagKeys=keys)


def test_a_token_that_was_never_given_out(db, arn):
    with refused("ValidationException", "NextToken"):
        db.list_tags_of_resource(ResourceArn=arn, NextToken="next")


@pytest.mark.parametrize(
    ("resource", "error"),
    [
        (f"{ACCOUNT}:table/absent", "ResourceNotFoundException"),
        (f"{ACCOUNT}:table/{'x' * 1000}", "ResourceNotFoundException"),
        (f"{ACCOUNT}:table/TABLE/index/by-a", "ValidationException"),
        (f"{ACCOUNT}:table/TABLE\0", "ValidationException"),
        ("arn:aws:s3:::TABLE", "ValidationException"),
        ("arn:aws:dynamodb:us-east-1:111111111111:table/TABLE", "AccessDeniedException"),
        ("TABLE", "AccessDeniedException"),
    ],
    ids=["absent", "long", "index", "NUL", "service", "account", "name"],
)
def test_a_resource_that_is_not_one_of_our_tables(db, table, resource, error):
    resource = resource.replace("TABLE", table)
    with refused(error):
        db.tag_resource(ResourceArn=resource, Tags=tag_list({"k": "v"}))
    with refused(error):
        db.untag_resource(ResourceArn=resource, TagKeys=["k"])
    with refused(error):
        db.list_tags_of_resource(ResourceArn=resource)
