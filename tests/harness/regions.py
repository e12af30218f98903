"""The regions of one `stator dev`, and global tables across them."""

from contextlib import contextmanager

from harness.client import dynamodb
from harness.cluster import Cluster, command_line, wait_for
from harness.metrics import page, samples, targets
from harness.tables import describe


class Region(Cluster):
    """Its daemons belong to the `stator dev` that runs all the regions."""

    def __init__(self, dev, name, number):
        super().__init__(dev.folder / name, key=dev.key)
        self.name = name
        self.endpoint = f"http://127.0.0.1:{dev.port + number}"
        self.db = dynamodb(self.endpoint, dev.key, region=name)
        self.commands = {name: command_line(pid) for name, pid in self.pids().items()}

    def metric(self, name, table):
        """The values on its storage nodes."""
        return [
            value
            for target in targets(self)
            if target["labels"]["role"] == "storage"
            for found, labels, value in samples(page(target))
            if found == f"stator_{name}" and labels["table"] == table
        ]

    def wait_for_lag(self, table, lag_s):
        """Until it has owed another region a write for that long."""
        wait_for(
            lambda: max(self.metric("replication_lag_seconds", table), default=0) > lag_s,
            f"a lag of {lag_s} s",
        )

    def stop_peering(self, role):
        """Restarts those daemons with no peers."""
        names = self.names(role)
        self.kill(*names)
        for name in names:
            self.commands[name] = [a for a in self.commands[name] if not a.startswith("--peers=")]
        self.revive(*names)


@contextmanager
def regions_of(start, *names, **settings):
    # Only the first port can be reserved here, so `stator dev` finds them all.
    dev = start(f"--regions={','.join(names)}", "--port=0", **settings)
    regions = [Region(dev, name, number) for number, name in enumerate(names)]
    yield regions
    dev.stop()
    for region in regions:
        region.close()


def update_replica(db, table, action, region, **options):
    update = {action: {"RegionName": region}}
    return db.update_table(TableName=table, ReplicaUpdates=[update], **options)["TableDescription"]


def replicas_of(db, table):
    return {r["RegionName"]: r["ReplicaStatus"] for r in describe(db, table).get("Replicas", [])}


def wait_for_replicas(table, *regions):
    """Until each lists the others, and only those, as ACTIVE."""
    for region in regions:
        others = {other.name: "ACTIVE" for other in regions if other is not region}

        def is_settled(db=region.db, others=others):
            if table not in db.list_tables()["TableNames"]:
                return False
            return (
                replicas_of(db, table) == others and describe(db, table)["TableStatus"] == "ACTIVE"
            )

        wait_for(is_settled, f"{region.name} to list {others}")


def replicate(table, home, *others):
    for count, other in enumerate(others, 1):
        update_replica(home.db, table, "Create", other.name)
        wait_for_replicas(table, home, *others[:count])
