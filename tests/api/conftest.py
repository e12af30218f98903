import pytest
from harness.client import create_table


@pytest.fixture(scope="session")
def cluster(start_shared_cluster):
    return start_shared_cluster("--limits=hardware")


@pytest.fixture(scope="session")
def db(cluster):
    return cluster.db


@pytest.fixture(scope="module")
def table(db):
    """Its key is the string `pk`."""
    return create_table(db)
