"""UpdateTable's changes to throughput, billing, class and deletion protection."""

import pytest
from harness.client import create_table, definition, dynamodb, get, put, refused
from harness.tables import describe, maximum, provision, warm


def update(db, table, **change):
    return db.update_table(TableName=table, **change)["TableDescription"]


def test_throughput_and_its_history(db):
    table = create_table(db, units=(5, 5))
    assert update(db, table, ProvisionedThroughput=provision(9, 5))["TableStatus"] == "UPDATING"
    described = describe(db, table)
    raised = described["ProvisionedThroughput"]
    assert described["TableStatus"] == "ACTIVE"
    assert raised.pop("LastIncreaseDateTime") >= described["CreationDateTime"]
    assert raised == provision(9, 5) | {"NumberOfDecreasesToday": 0}

    days = []
    for writes in (4, 3):
        lowered = update(db, described["TableArn"], ProvisionedThroughput=provision(2, writes))
        days.append(lowered["ProvisionedThroughput"]["LastDecreaseDateTime"].timestamp() // 86400)
    # Midnight may pass, and then the count starts again.
    assert lowered["ProvisionedThroughput"]["NumberOfDecreasesToday"] == days.count(days[-1])
    assert describe(db, table)["WarmThroughput"] == warm(9, 5) | {"Status": "ACTIVE"}


def test_the_billing_mode_there_and_back(db):
    table = create_table(db, units=(5, 5))
    assert "BillingModeSummary" not in describe(db, table)
    update(db, table, BillingMode="PAY_PER_REQUEST", OnDemandThroughput=maximum(7, 8))
    on_demand = describe(db, table)
    assert on_demand["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"
    assert set(on_demand["ProvisionedThroughput"].values()) == {0}
    assert on_demand["OnDemandThroughput"] == maximum(7, 8)

    update(db, table, BillingMode="PROVISIONED", ProvisionedThroughput=provision(1, 2))
    back = describe(db, table)
    summary = on_demand["BillingModeSummary"] | {"BillingMode": "PROVISIONED"}
    assert back["BillingModeSummary"] == summary
    assert back["ProvisionedThroughput"].items() >= provision(1, 2).items()
    assert "OnDemandThroughput" not in back


def test_maximums_change_one_at_a_time(db):
    table = create_table(db)
    for change, expected in [
        ({"MaxReadRequestUnits": 7}, {"MaxReadRequestUnits": 7}),
        ({"MaxWriteRequestUnits": 8}, maximum(7, 8)),
        ({"MaxReadRequestUnits": -1}, {"MaxWriteRequestUnits": 8}),
        (maximum(-1, -1), None),
    ]:
        update(db, table, OnDemandThroughput=change)
        assert describe(db, table).get("OnDemandThroughput") == expected


def test_warm_throughput_and_the_table_class(db):
    table = create_table(db)
    update(db, table, WarmThroughput={"ReadUnitsPerSecond": 13000})
    update(db, table, TableClass="STANDARD_INFREQUENT_ACCESS")
    described = describe(db, table)
    assert described["WarmThroughput"] == warm(13000, 4000) | {"Status": "ACTIVE"}
    assert described["TableClassSummary"]["TableClass"] == "STANDARD_INFREQUENT_ACCESS"
    assert described["TableClassSummary"]["LastUpdateDateTime"] >= described["CreationDateTime"]


def test_deletion_protection(db):
    db.create_table(**definition("protected"), DeletionProtectionEnabled=True)
    assert describe(db, "protected")["DeletionProtectionEnabled"]
    with refused("ValidationException", "protected against deletion"):
        db.delete_table(TableName="protected")
    assert update(db, "protected", DeletionProtectionEnabled=False)["TableStatus"] == "ACTIVE"
    db.delete_table(TableName="protected")
    with refused("ResourceNotFoundException", "Table: protected not found"):
        update(db, "protected", DeletionProtectionEnabled=True)


def test_another_router_serves_through_an_update(cluster, db):
    other = dynamodb(cluster.add_router())
    table = create_table(db, units=(5, 5))
    put(other, table, "key", "before")
    update(db, table, ProvisionedThroughput=provision(6, 6))
    assert get(other, table, "key") == "before"
    update(db, table, BillingMode="PAY_PER_REQUEST")
    put(other, table, "key", "after")
    assert get(db, table, "key") == "after"


@pytest.fixture(scope="module")
def provisioned(db):
    return create_table(db, units=(5, 5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "At least one of"),
        ({"AttributeDefinitions": []}, "At least one of"),
        ({"ProvisionedThroughput": provision(5, 5)}, "will not change"),
        ({"BillingMode": "PROVISIONED"}, "ProvisionedThroughput must be specified"),
        ({"BillingMode": "PAY_PER_REQUEST", "ProvisionedThroughput": provision(1, 1)}, "Neither"),
        ({"OnDemandThroughput": maximum(1, 1)}, "BillingMode is PROVISIONED"),
        ({"BillingMode": "PAY_PER_REQUEST", "OnDemandThroughput": maximum(-2, 1)}, "valid range"),
        ({"WarmThroughput": warm(5, 4)}, "decreasing WarmThroughput is not supported"),
        ({"TableClass": "GLACIER"}, "Invalid table-class"),
        ({"StreamSpecification": {"StreamEnabled": False}}, "no stream to disable"),
        ({"StreamSpecification": {"StreamEnabled": True}}, "StreamViewType is required"),
        ({"SSESpecification": {"Enabled": False}}, "does not support encryption"),
        ({"TableClass": "STANDARD", "BillingMode": "PAY_PER_REQUEST"}, "the only operation"),
        ({"DeletionProtectionEnabled": True, "WarmThroughput": warm(9, 9)}, "the only operation"),
        (
            {"OnDemandThroughput": maximum(1, 1), "ProvisionedThroughput": provision(1, 1)},
            "can only be combined with BillingMode",
        ),
    ],
)
def test_a_refused_update_changes_nothing(db, provisioned, change, message):
    before = describe(db, provisioned)
    with refused("ValidationException", message):
        update(db, provisioned, **change)
    assert describe(db, provisioned) == before
