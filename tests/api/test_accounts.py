"""Accounts keep apart; keys are made, rotated and revoked; the audit log says who did what."""

import json

import pytest
from harness.backups import set_recovery, wait_until_archived
from harness.client import create_table, definition, get, put, refused
from harness.cluster import wait_for
from harness.streams import Consumer, create_streamed, iterator_of, shards_of, streams_client
from harness.tenants import DENIED, ROOT_KEY, Account, User, administer, call, policy, statement


@pytest.fixture(scope="module")
def accounts(keyed_cluster):
    """Two, each with a table called `same`."""
    both = [Account(keyed_cluster), Account(keyed_cluster)]
    for account in both:
        create_table(account.owner.db, "same")
    return both


def stator(cluster, *arguments, code=0):
    result = cluster.command(*arguments)
    assert result.returncode == code, result.stderr
    return result.stdout if code == 0 else result.stderr


def user_from(cluster, printed):
    return User(cluster.endpoint, tuple(line.partition("=")[2] for line in printed.splitlines()))


def test_one_name_is_a_table_in_each_account(accounts):
    for account in accounts:
        put(account.owner.db, "same", "k", account.id)
    for account in accounts:
        db = account.owner.db
        assert get(db, "same", "k") == get(db, account.arn("same"), "k") == account.id
        assert db.describe_table(TableName="same")["Table"]["TableArn"] == account.arn("same")
        assert db.list_tables()["TableNames"] == ["same"]
    assert "same" not in accounts[0].cluster.db.list_tables()["TableNames"]


def test_a_transactions_token_is_its_accounts(accounts):
    for account in accounts:
        writes = [
            {"Put": {"TableName": table, "Item": {"pk": {"S": "t"}, "v": {"S": account.id}}}}
            for table in ("same", create_table(account.owner.db))
        ]
        account.owner.db.transact_write_items(TransactItems=writes, ClientRequestToken="token")
        assert get(account.owner.db, "same", "t") == account.id
        account.owner.db.delete_table(TableName=writes[1]["Put"]["TableName"])


def test_a_next_token_is_its_tables(accounts):
    first, second = (account.owner for account in accounts)
    put(first.db, "same", "k", "v")
    select = {"Statement": "SELECT * FROM same", "Limit": 1}
    token = first.db.execute_statement(**select)["NextToken"]
    with refused("ValidationException"):
        second.db.execute_statement(**select, NextToken=token)


def test_a_stream_is_its_accounts(keyed_cluster):
    ours, theirs = Account(keyed_cluster), Account(keyed_cluster)
    table, arn = create_streamed(ours.owner.db)
    put(ours.owner.db, table, "k", "v")
    own, other = (streams_client(keyed_cluster.endpoint, a.owner.key) for a in (ours, theirs))
    assert Consumer(own, arn).wait_for(1)
    assert [stream["StreamArn"] for stream in own.list_streams()["Streams"]] == [arn]
    assert other.list_streams()["Streams"] == []
    iterator = iterator_of(own, arn, shards_of(own, arn)[0])
    with refused(DENIED):
        other.get_records(ShardIterator=iterator)
    with refused("ResourceNotFoundException"):
        other.get_records(ShardIterator=iterator.replace(ours.id, theirs.id))


def test_internal_tables_are_out_of_reach(keyed_cluster):
    arn = "arn:aws:dynamodb:us-east-1:000000000000:table/!ledger"
    with refused(DENIED):
        keyed_cluster.db.tag_resource(ResourceArn=arn, Tags=[{"Key": "k", "Value": "v"}])
    with refused("ValidationException"):
        keyed_cluster.db.scan(TableName="!ledger")


def test_verify_keeps_to_one_accounts_table(keyed_cluster):
    ours, theirs = Account(keyed_cluster), Account(keyed_cluster)
    table = create_table(ours.owner.db)
    create_table(theirs.owner.db, table)
    set_recovery(ours.owner.db, table)
    wait_until_archived(ours.owner.db, table)
    assert "choose with --account" in stator(keyed_cluster, "verify", table, code=1)
    assert "matches" in stator(keyed_cluster, "verify", table, "--account", ours.id)
    stator(keyed_cluster, "verify", table, "--account", theirs.id, code=1)


def test_quotas_are_per_account(keyed_cluster):
    small, other = Account(keyed_cluster, Tables=1, ReadUnits=10), Account(keyed_cluster)
    db = small.owner.db
    assert db.describe_limits()["AccountMaxReadCapacityUnits"] == 10
    with refused("LimitExceededException", "ReadCapacityUnits"):
        create_table(db, units=(11, 1))
    create_table(other.owner.db, units=(11, 1))
    create_table(db)
    with refused("LimitExceededException", "limit of 1 tables"):
        create_table(db)
    stator(keyed_cluster, "account", "update", small.name, "--tables", 2)
    create_table(db)
    assert db.describe_limits()["AccountMaxReadCapacityUnits"] == 10


def test_the_life_of_an_account_and_its_key(keyed_cluster, tmp_path):
    cluster = keyed_cluster
    stator(cluster, "account", "create", "life", "--id", "000000000042")
    assert "already" in stator(cluster, "account", "create", "life", code=1)
    assert "000000000042  life" in stator(cluster, "account", "list")
    rights = tmp_path / "policy.json"
    rights.write_text(policy(statement("Allow", "*Table*")))
    made = stator(cluster, "key", "create", "app", "--account", "life", "--policy", rights)
    first = user_from(cluster, made)
    key_id = first.key[0]
    create_table(first.db, "kept")
    assert first.error("Scan", TableName="kept") == DENIED
    assert rights.read_text() in stator(cluster, "key", "list", key_id)
    listed = json.loads(stator(cluster, "key", "list", "--account", "000000000042", "--json"))
    assert [(key["id"], key["user"]) for key in listed["keys"]] == [(key_id, "app")]

    second = user_from(cluster, stator(cluster, "key", "rotate", key_id, "--grace", 3600))
    assert [user.error("ListTables") for user in (first, second)] == [None, None]
    third = user_from(cluster, stator(cluster, "key", "rotate", key_id))
    errors = [user.error("ListTables") for user in (first, second, third)]
    assert errors == ["InvalidSignatureException"] * 2 + [None]
    fourth = user_from(cluster, stator(cluster, "key", "rotate", key_id, "--grace", 1))
    wait_for(lambda: third.error("ListTables") == "InvalidSignatureException", "the grace to end")

    assert "still has keys" in stator(cluster, "account", "delete", "life", code=1)
    stator(cluster, "key", "revoke", key_id)
    assert fourth.error("ListTables") == "UnrecognizedClientException"
    assert "still has tables" in stator(cluster, "account", "delete", "life", code=1)
    last = user_from(cluster, stator(cluster, "key", "create", "last", "--account", "life"))
    last.db.delete_table(TableName="kept")
    stator(cluster, "key", "revoke", last.key[0])
    stator(cluster, "account", "delete", "life")
    assert "life" not in stator(cluster, "account", "list")

    for path in cluster.folder.rglob("*"):
        stored = path.read_bytes() if path.is_file() and path.name != "lock" else b""
        for _, secret in (ROOT_KEY, first.key, second.key, third.key, fourth.key):
            assert secret.encode() not in stored, path


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        ("account", 2, "--help"),
        ("account create", 2, "--help"),
        ("account list --tables 1", 2, "--help"),
        ("account create x --tables=-1", 2, "whole number"),
        ("account create a/b", 1, "letters, digits"),
        ("account create x --id 12", 1, "twelve digits"),
        ("account delete root", 1, "cannot be deleted"),
        ("key create x --account nobody", 1, "no account 'nobody'"),
        ("key create x --account root --policy /dev/null", 1, "not valid JSON"),
        ("key create x --account root --policy /dev/null/absent", 1, "cannot read"),
        ("key create x --account root --operator --policy /dev/null", 1, "no policy could bind"),
        ("key revoke STATNOTHING", 1, "no key"),
        (f"key revoke {ROOT_KEY[0]}", 1, "settings"),
    ],
)
def test_mistakes_are_explained(keyed_cluster, arguments, code, complaint):
    assert complaint in stator(keyed_cluster, *arguments.split(), code=code)


def test_an_operators_key_administers(accounts):
    operator = accounts[0].user(Operator=True)
    partitions = operator.must("Stator.Status")["partitions"]
    assert {p["account"] for p in partitions if p["table"] == "same"} == {a.id for a in accounts}
    operator.must("Stator.ListKeys")


def test_a_cluster_without_a_root_key_has_no_keys(cluster):
    assert "STATOR_ACCESS_KEY_ID" in stator(cluster, "key", "list", code=1)


def test_the_audit_log(keyed_cluster):
    account = Account(keyed_cluster)
    ann = account.user(statement("Allow", "CreateTable Describe* PutItem"))
    create_table(ann.db, "audited")
    put(ann.db, "audited", "k", "v")
    ann.db.describe_table(TableName="audited")
    assert ann.error("DeleteTable", TableName='a"\n{}') == DENIED
    assert ann.error("Stator.RevokeKey", KeyId="other") == DENIED
    administer(keyed_cluster, "RevokeKey", KeyId=ann.key[0])

    def entries():
        lines = keyed_cluster.audit_log.read_text().split("\n")[:-1]
        found = [json.loads(line) for line in lines if ann.key[0] in line]
        return len(found) >= 5 and found

    found = wait_for(entries, "the audit log")
    assert [(e["user"], e["operation"], e["outcome"], e.get("table")) for e in found] == [
        ("root", "CreateKey", "OK", None),
        ("ann", "CreateTable", "OK", "audited"),
        ("ann", "DeleteTable", DENIED, 'a"\n{}'),
        ("ann", "RevokeKey", DENIED, None),
        ("root", "RevokeKey", "OK", None),
    ]
    assert (found[0]["made"], found[1]["account"]) == (ann.key[0], account.id)
    assert {entry["client"] for entry in found} == {"127.0.0.1"}
    assert json.loads(found[1]["request"]) == definition("audited")
    assert ann.key[1] not in keyed_cluster.audit_log.read_text()


def test_an_sdks_invocation_id_is_its_keys(accounts):
    """Or one account's write would be taken for a repeat of another's, and get its answer."""
    request = {"TableName": "same", "Item": {"pk": {"S": "once"}, "v": {"S": "v"}}}
    for account in accounts:
        headers = {"amz-sdk-invocation-id": "same"}
        assert (
            call(account.cluster.endpoint, account.owner.key, "PutItem", request, headers)[0] == 200
        )
        assert get(account.owner.db, "same", "once") == "v"
