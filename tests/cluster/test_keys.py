"""Keys and policies across routers, restarts and outages."""

from itertools import chain
from pathlib import Path

from harness.client import create_table, definition, get, put
from harness.cluster import command_line, run, wait_for
from harness.tenants import DENIED, ROOT_KEY, Account, User, administer, policy, statement

UNKNOWN = "UnrecognizedClientException"
READ = {"TableName": "orders", "Key": {"pk": {"S": "k"}}}


def await_error(user, error):
    wait_for(lambda: user.error("GetItem", **READ) == error, f"GetItem to answer {error}")


def test_routers_follow_changes_and_keep_them_while_metadata_is_down(start_cluster):
    cluster = start_cluster(key=ROOT_KEY)
    far = cluster.add_router()
    shop = Account(cluster)
    text = policy(statement("Deny", Principal=shop.principal("bob")))
    shop.owner.db.create_table(**definition("orders"), ResourcePolicy=text)
    put(shop.owner.db, "orders", "k", "v")
    ann, bob, eve = (User(far, shop.user(name=name).key) for name in ("ann", "bob", "eve"))
    await_error(eve, None)

    # A revocation needs no autoadmin.
    cluster.kill(*cluster.names("autoadmin"))
    administer(cluster, "RevokeKey", KeyId=eve.key[0])
    await_error(eve, UNKNOWN)

    cluster.kill(*cluster.names("metadata"))
    assert get(ann.db, "orders", "k") == "v"
    assert [user.error("GetItem", **READ) for user in (bob, eve)] == [DENIED, UNKNOWN]

    cluster.stop()
    cluster.start()
    for user, error in ((ann, None), (bob, DENIED), (eve, UNKNOWN)):
        await_error(User(cluster.endpoint, user.key), error)


def test_calls_are_audited_at_any_log_level_and_no_secret_shows(start_cluster):
    cluster = start_cluster(key=ROOT_KEY, log_level="debug")
    quiet = cluster.add_router("--log_level=error")
    shop = Account(cluster)
    rotated = administer(cluster, "RotateKey", KeyId=shop.owner.key[0], GraceSeconds=600)
    owner = User(quiet, shop.owner.key)
    await_error(owner, "ResourceNotFoundException")
    create_table(owner.db, "orders")
    assert (
        f"client=127.0.0.1 account={shop.id} key={owner.key[0]} user=owner operation=CreateTable "
        "table=orders outcome=OK"
    ) in cluster.log(cluster.names("router", "b")[-1])

    shown = [" ".join(command_line(pid)) for pid in cluster.pids().values()]
    cluster.stop()
    files = [path for path in cluster.folder.rglob("*") if path.is_file()]
    for content in chain(map(str.encode, shown), map(Path.read_bytes, files)):
        for secret in (ROOT_KEY[1], owner.key[1], rotated["secret"]):
            assert secret.encode() not in content


def test_the_root_secret_can_change_under_a_master_secret(start_cluster, tmp_path):
    cluster = start_cluster(key=ROOT_KEY)
    shop = Account(cluster)
    create_table(shop.owner.db, "orders")
    cluster.env = cluster.env | {"STATOR_SECRET_ACCESS_KEY": "another"}
    config = tmp_path / "stator.conf"
    config.write_text(f"master_secret = {ROOT_KEY[1]}\n")
    cluster.stop()
    cluster.start()
    await_error(shop.owner, UNKNOWN)
    assert "STATOR_MASTER_SECRET" in cluster.log("router-a1")
    unwritable = tmp_path / "absent/audit.log"
    mended = cluster.add_router(f"--config={config}", f"--audit_log={unwritable}")
    owner = User(mended, shop.owner.key)
    await_error(owner, None)

    # An entry that the audit file does not take is in the router's own log.
    owner.must("DeleteTable", TableName="orders")
    name = cluster.names("router", "b")[-1]
    wait_for(lambda: "DeleteTable" in cluster.log(name), "the diverted entry")


def test_a_master_secret_is_not_taken_on_a_command_line():
    result = run("stator-router", "--master_secret=x")
    assert result.returncode == 2
    assert "STATOR_MASTER_SECRET" in result.stderr
