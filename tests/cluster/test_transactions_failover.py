"""Transactions while leaders, coordinators and the control plane die."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

from harness.bank import Bank, settle
from harness.client import create_table, dynamodb
from harness.cluster import wait_for
from harness.crowd import crowd
from harness.feeds import table_contents
from harness.items import KB, create_indexed, item, padded, plain, stored
from harness.transactions import add, get, read, write

CLIENTS = 4


def test_transfers_keep_their_sum_while_leaders_and_routers_are_killed(start_cluster):
    cluster = start_cluster("--limits=hardware")
    bank = Bank(cluster.db, dynamodb(cluster.add_router()))
    with crowd(CLIENTS, bank.step) as progress:
        for turn, node in enumerate(cluster.names("storage")):
            victims = node, cluster.names("router")[turn % 2]
            progress(bank.transfers, 20)
            cluster.kill(*victims)
            progress(bank.transfers, 20)
            cluster.revive(*victims)
    bank.check()


def prepared_conflict(db, table):
    """Whether the item `x` is prepared."""
    try:
        read(db, get(table, pk="x"))
    except db.exceptions.TransactionCanceledException:
        return True
    return False


def test_a_dead_coordinators_items_are_released_without_the_control_plane(start_cluster):
    cluster = start_cluster("--limits=hardware")
    db, doomed = cluster.db, dynamodb(cluster.add_router())
    router = cluster.names("router")[-1]
    a, b = create_table(db), create_table(db)
    for client in (db, doomed):
        write(client, add(a, 1, pk="x"), add(b, 1, pk="x"))

    def keep_writing():
        while True:
            write(doomed, add(a, 1, pk="x"), add(b, 1, pk="x"))

    def freeze_in_the_middle():
        cluster.send_signal(signal.SIGCONT, router)
        if not prepared_conflict(db, a):
            return False
        cluster.send_signal(signal.SIGSTOP, router)
        # By this write's end, any step that had been sent is applied.
        db.put_item(TableName=a, Item=item(pk="barrier"))
        return prepared_conflict(db, a)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_writing)
        try:
            wait_for(freeze_in_the_middle, "a prepared item")
        finally:
            cluster.kill(router, *cluster.names("metadata"), *cluster.names("autoadmin"))
    wait_for(lambda: not prepared_conflict(db, a) and not prepared_conflict(db, b), "the release")
    write(db, add(a, 1, pk="x"), add(b, 1, pk="x"))
    assert table_contents(db, a)["x"] == table_contents(db, b)["x"]


def test_a_token_holds_through_a_restart_and_then_lapses(start_cluster):
    cluster = start_cluster("--limits=hardware")
    a, b = create_table(cluster.db, units=(1, 1)), create_table(cluster.db)
    requests = {"one": [add(a, 1, pk="one")], "two": [add(a, 1, pk="two"), add(b, 1, pk="two")]}

    def send_all():
        for token, actions in requests.items():
            write(cluster.db, *actions, ClientRequestToken=token)
        return [plain(stored(cluster.db, a, pk=pk))["n"] for pk in requests]

    assert send_all() == [1, 1]
    everyone = cluster.names()
    cluster.kill(*everyone)
    cluster.revive(*everyone)
    assert send_all() == [1, 1]

    nodes = cluster.names("storage")
    cluster.kill(*nodes)
    for node in nodes:
        cluster.commands[node] += ["--token_window_s=1"]
    cluster.revive(*nodes)
    wait_for(lambda: send_all()[1] > 1, "the token to lapse")


def test_the_largest_transaction_fits_with_five_local_indexes_and_a_stream(start_cluster):
    db = start_cluster("--limits=hardware").db
    table = create_indexed(db, "SS", **dict.fromkeys("abcde", ("S", "ALL")))
    stream = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    db.update_table(TableName=table, StreamSpecification=stream)

    def replace_all(n):
        indexed = dict.fromkeys("abcde", str(n))
        items = [padded(4096 * KB // 100, pk="a", sk=str(i), **indexed) for i in range(100)]
        actions = [{"Put": {"TableName": table, "Item": one}} for one in items]
        settle([db], random.Random(0), actions)
        return all(stored(db, table, pk="a", sk=str(i)) == items[i] for i in (0, 99))

    wait_for(lambda: replace_all(1), "the first items")
    wait_for(lambda: replace_all(2), "their replacements")
