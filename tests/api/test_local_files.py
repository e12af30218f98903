"""`stator import` and `stator export`."""

import gzip
import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from harness.client import create_table
from harness.cluster import BIN, PATIENCE_S, environment
from harness.feeds import by_key, table_contents
from harness.items import item, read_all, scan_of
from harness.transfers import json_lines

EVERY_TYPE = item(
    pk="every type",
    text='é"\n\0',
    number="1",
    exact={"N": "0.12345678901234567890123456789012345678"},
    binary=b"\0\xff",
    nested={"M": {"list": {"L": [{"NULL": True}, {"BOOL": False}, {"NS": ["1", "2"]}]}}},
)


@pytest.fixture
def stator(cluster):
    return cluster.command


@pytest.mark.parametrize("name", ["table.json", "table.json.gz"])
def test_an_export_imports_as_the_same_items(db, stator, tmp_path, name):
    source, copy, path = create_table(db), create_table(db), tmp_path / name
    db.put_item(TableName=source, Item=EVERY_TYPE)
    for i in range(8):  # More than a page.
        db.put_item(TableName=source, Item=item(pk=str(i), filler="x" * 300_000))
    assert stator("export", source, path).stdout == f"Exported 9 items from {source} to {path}.\n"
    text = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    assert [list(json.loads(line)) for line in text.splitlines()] == [["Item"]] * 9
    assert stator("import", copy, path).stdout == f"Imported 9 items into {copy}.\n"
    assert table_contents(db, copy) == table_contents(db, source)
    assert (
        db.get_item(TableName=copy, Key=item(pk="every type"), ConsistentRead=True)["Item"]
        == EVERY_TYPE
    )


def test_a_failed_export_leaves_the_old_file(stator, tmp_path):
    (tmp_path / "out.json").write_text("old")
    result = stator("export", "no-such-table", tmp_path / "out.json")
    assert result.returncode == 1
    assert "not found" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.json": "old"}


def test_a_spreadsheet_makes_a_table(db, stator, tmp_path):
    path = tmp_path / "orders.csv"
    path.write_bytes("Orders;;\r\nshop;no;total\r\nCafé;2;9.50\r\n".encode("cp1252"))
    options = ["--key=shop", "--key=no:N", "--type=total:N"]
    assert "line 3: the text is not UTF-8" in stator("import", "sheet", path, *options).stderr
    assert stator("import", "sheet", path, *options, "--encoding=windows-1252").returncode == 0
    assert read_all(db.scan, scan_of("sheet")) == [item(shop="Café", no=2, total=9.5)]
    assert "with other keys" in stator("import", "sheet", path, "--key=shop").stderr


def test_a_type_for_no_column_is_pointed_out(db, stator, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("pk,total,count\na,1,\nb,2,3\n")
    result = stator("import", create_table(db), path, "--type=Total:N", "--type=count:N")
    warning = "stator: warning: no item has 'Total', which --type names (case matters)\n"
    assert (result.returncode, result.stderr) == (0, warning)


@pytest.mark.parametrize(
    ("last_row", "message"),
    [
        ("x,y,z", "rows.csv: line 102: the row has 3 fields, and the header has 2"),
        ("7,again", "rows.csv: line 102: the item has the same key as that on line 9"),
    ],
)
def test_a_fault_in_the_last_row_imports_nothing(db, stator, tmp_path, last_row, message):
    table, path = create_table(db), tmp_path / "rows.csv"
    path.write_text("pk,v\n" + "".join(f"{i},v\n" for i in range(100)) + last_row)
    result = stator("import", table, path)
    assert (result.returncode, result.stderr) == (1, f"stator: {message}. Nothing was imported.\n")
    assert table_contents(db, table) == {}


def test_a_folder_is_imported_with_a_progress_bar(cluster, db, tmp_path):
    table = create_table(db)
    items = [item(pk=str(i)) for i in range(1000)]
    (tmp_path / "a.json").write_bytes(json_lines(items[:400]))
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(json_lines(items[400:])))
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    screen, terminal = pty.openpty()
    command = [BIN / "stator", "import", table, tmp_path, "--endpoint", cluster.endpoint]
    subprocess.run(command, env=environment(), stderr=terminal, timeout=PATIENCE_S, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while piece := os.read(screen, 4096):
            shown += piece
    os.close(screen)
    assert b"Importing [" in shown
    assert table_contents(db, table) == by_key(items)


def test_writes_that_are_throttled_are_sent_again(start_cluster, tmp_path):
    cluster = start_cluster(burst_s=1)
    table, path = create_table(cluster.db, units=(1000, 200)), tmp_path / "items.json"
    items = [item(pk=str(i)) for i in range(600)]
    path.write_bytes(json_lines(items))
    assert cluster.command("import", table, path).returncode == 0
    assert table_contents(cluster.db, table) == by_key(items)
