"""Point-in-time recovery and backups, each waited for."""

import time
import uuid

from harness.cluster import wait_for
from harness.feeds import table_contents
from harness.tables import describe


def recovery_of(db, table):
    reply = db.describe_continuous_backups(TableName=table)
    return reply["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]


def latest_restorable(db, table):
    """Zero until the first snapshot is in the archive."""
    latest = recovery_of(db, table).get("LatestRestorableDateTime")
    return latest.timestamp() if latest else 0


def enable_recovery(db, table):
    """Waits only for the first snapshot, so it suits an archive that seldom advances."""
    wanted = {"PointInTimeRecoveryEnabled": True}
    db.update_continuous_backups(TableName=table, PointInTimeRecoverySpecification=wanted)
    wait_for(lambda: latest_restorable(db, table), "the first snapshot")


def set_recovery(db, table, enabled=True, **more):
    wanted = {"PointInTimeRecoveryEnabled": enabled} | more
    db.update_continuous_backups(TableName=table, PointInTimeRecoverySpecification=wanted)
    if enabled:
        wait_until_archived(db, table)


def mark_time():
    """A time that is after every write so far, and before the next."""
    time.sleep(0.02)
    moment = round(time.time(), 3)  # The API keeps milliseconds.
    time.sleep(0.02)
    return moment


def wait_until_archived(db, table):
    """Returns a time that can be restored, and that follows every write so far."""
    moment = mark_time()
    wait_for(lambda: latest_restorable(db, table) > moment, "the archive to catch up")
    return moment


def back_up(db, table, name="backup"):
    arn = db.create_backup(TableName=table, BackupName=name)["BackupDetails"]["BackupArn"]

    def is_available():
        details = db.describe_backup(BackupArn=arn)["BackupDescription"]["BackupDetails"]
        return details["BackupStatus"] == "AVAILABLE"

    wait_for(is_available, "the backup")
    return arn


def restore(db, **request):
    """Restores a backup or a point in time, and returns the new table's name."""
    target = f"r-{uuid.uuid4().hex[:12]}"
    from_backup = "BackupArn" in request
    call = db.restore_table_from_backup if from_backup else db.restore_table_to_point_in_time
    call(TargetTableName=target, **request)
    wait_for(lambda: describe(db, target)["TableStatus"] == "ACTIVE", "the restore")
    return target


def restored_contents(db, **request):
    return table_contents(db, restore(db, **request))
