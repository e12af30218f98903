"""A large item puts a bucket of a unit a second minutes into debt, so no test races a clock."""

import pytest
from harness.client import create_table, get, put, refused

LARGE = "x" * 400_000
THROUGHPUT_EXCEEDED = "ProvisionedThroughputExceededException"


def check_throttles(db, table, error, message):
    """Each replica has buckets of its own, so a change of leader may let one more through."""
    with refused(error, message):
        for i in range(5):
            put(db, table, "key", f"{i}{LARGE}")
            written = i
    with refused(error, message):
        for _ in range(5):
            assert get(db, table, "key")[0] == str(written)


@pytest.fixture(scope="module")
def slow_partitions(start_module_cluster):
    return start_module_cluster(burst_s=1, partition_read_units=1, partition_write_units=1).db


@pytest.mark.parametrize(
    ("units", "error", "message"),
    [
        ((1, 1), THROUGHPUT_EXCEEDED, "provisioned throughput for the table was exceeded"),
        ((1000, 500), THROUGHPUT_EXCEEDED, "one partition is at its limit"),
        (None, "ThrottlingException", "one partition is at its limit"),
    ],
)
def test_a_partition_throttles(slow_partitions, units, error, message):
    db = slow_partitions
    check_throttles(db, create_table(db, units=units), error, message)
    put(db, create_table(db, units=units), "key", "another table is not held up")


def test_a_node_throttles_even_without_aws_limits(start_cluster):
    db = start_cluster("--limits=hardware", node_read_units=1, node_write_units=1).db
    check_throttles(db, create_table(db), "ThrottlingException", "capacity of a storage node")


def test_hardware_limits_lift_the_provision(db):
    table = create_table(db, units=(1, 1))
    for _ in range(4):
        put(db, table, "key", LARGE)
