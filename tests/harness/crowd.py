"""Clients that keep working in threads while a test kills daemons."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness.cluster import wait_for


@contextmanager
def crowd(size, step):
    """Each client repeats `step(rng)` for the length of the block. Any error fails the test.

    Yields `progress(results, count)`, which waits for the steps to add that many to a list.
    """
    stopping = threading.Event()

    def work(seed):
        rng = random.Random(seed)
        while not stopping.is_set():
            step(rng)

    def progress(results, count):
        goal = len(results) + count

        def is_reached():
            for client in clients:
                if client.done():
                    client.result()
            return len(results) >= goal

        wait_for(is_reached, f"{count} more results from the clients")

    with ThreadPoolExecutor(size) as pool:
        clients = [pool.submit(work, seed) for seed in range(size)]
        try:
            yield progress
        finally:
            stopping.set()
    for client in clients:
        client.result()
