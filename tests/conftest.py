import os
import shutil
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from harness.cluster import Cluster, reserve_port  # noqa: E402 (asserts are rewritten on import)

# boto3 must find none of the developer's own accounts.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)


def clusters(tmp_path_factory):
    def drop_data(folder):
        """The logs stay, to explain a failure."""
        for daemon in folder.glob("*/"):
            shutil.rmtree(daemon, ignore_errors=True)

    def start(*options, **settings):
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), *options, **settings)
        stack.callback(drop_data, cluster.folder)
        stack.callback(cluster.close)
        return cluster.start()

    with ExitStack() as stack:
        yield start


@pytest.fixture
def start_cluster(tmp_path_factory):
    """Starts clusters that last for one test."""
    yield from clusters(tmp_path_factory)


@pytest.fixture(scope="module")
def start_module_cluster(tmp_path_factory):
    yield from clusters(tmp_path_factory)


@pytest.fixture(scope="session")
def start_shared_cluster(tmp_path_factory):
    yield from clusters(tmp_path_factory)


@pytest.fixture
def idle_address():
    """Ours, and nothing listens on it."""
    with reserve_port() as holder:
        yield f"127.0.0.1:{holder.getsockname()[1]}"
