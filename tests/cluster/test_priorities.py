"""Checkpoints give way to requests when the cores are busy."""

import os

from harness.client import create_table, put
from harness.cluster import wait_for


def test_the_checkpoint_thread_alone_runs_in_the_background(start_cluster):
    cluster = start_cluster("--limits=hardware", checkpoint_kb=16)
    table = create_table(cluster.db)
    for i in range(20):
        put(cluster.db, table, f"k{i}", "v" * 4000)
    pid = cluster.pids()["storage-a1"]
    usual = os.nice(0)

    def scheduling():
        threads = [int(name) for name in os.listdir(f"/proc/{pid}/task")]
        return {t: (os.sched_getscheduler(t), os.getpriority(os.PRIO_PROCESS, t)) for t in threads}

    background = (os.SCHED_BATCH, min(usual + 10, 19))
    wait_for(lambda: background in scheduling().values(), "a checkpoint")
    threads = scheduling()
    assert threads[pid] == (os.sched_getscheduler(0), usual)
    assert list(threads.values()).count(background) == 1
