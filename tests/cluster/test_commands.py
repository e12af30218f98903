"""The `stator` command, and how the daemons take their settings."""

import pytest
from harness.cluster import flag, run

DAEMONS = ["stator-router", "stator-metadata", "stator-storage", "stator-autoadmin"]


def test_a_second_init_changes_nothing(start_cluster):
    cluster = start_cluster()
    result = run("stator", "init", "--metadata", flag(cluster.commands["router-a1"], "metadata"))
    assert result.stdout == f"Cluster {cluster.status()['cluster']} exists already.\n"


def test_status_says_when_nothing_answers(idle_address):
    result = run("stator", "status", "--endpoint", f"http://{idle_address}")
    assert result.returncode == 1
    assert "is --endpoint right?" in result.stderr


@pytest.mark.parametrize(
    "command",
    [["stator"], ["stator", "dev"], ["stator", "init"], ["stator", "status"]]
    + [[daemon] for daemon in DAEMONS],
    ids=" ".join,
)
def test_help(command):
    result = run(*command, "--help")
    assert result.returncode == 0
    assert f"Usage: {' '.join(command)}" in result.stdout


def test_a_daemon_lists_only_its_own_settings():
    text = run("stator-storage", "--help").stdout
    assert "--checkpoint_kb" in text
    assert "--http" not in text


@pytest.mark.parametrize("daemon", DAEMONS)
def test_a_daemon_names_the_source_of_a_bad_setting(daemon, tmp_path):
    config = tmp_path / "stator.conf"
    config.write_text("az = a\nlease_ms = soon\n")
    for result, message in [
        (run(daemon, "--lease-ms"), "expected --name VALUE"),
        (run(daemon, STATOR_LEASE_MS="1"), "(in STATOR_LEASE_MS)"),
        (run(daemon, "--config", config), f"({config}, line 2)"),
        (run(daemon, "--config", tmp_path / "absent"), "cannot read the config file"),
    ]:
        assert result.returncode == 2
        assert message in result.stderr


@pytest.mark.parametrize(
    ("env", "flags", "winner"),
    [
        ({}, [], "file"),
        ({"STATOR_DIR": "env"}, [], "env"),
        ({"STATOR_DIR": "env"}, ["flag"], "flag"),
    ],
)
def test_a_flag_beats_the_environment_which_beats_the_file(
    tmp_path, idle_address, env, flags, winner
):
    # No folder can be made under a file, and the complaint names the one that was chosen.
    config = tmp_path / "stator.conf"
    text = (
        f"\ufeffaz = a\r\n\r\n# From Windows.\r\n  dir = {config}/file\r\nmetadata={idle_address}"
    )
    config.write_bytes(text.encode())
    result = run(
        "stator-storage",
        f"--config={config}",
        *(f"--dir={config}/{name}" for name in flags),
        **{variable: f"{config}/{name}" for variable, name in env.items()},
    )
    assert f"cannot use the folder '{config}/{winner}'" in result.stderr
