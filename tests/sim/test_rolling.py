"""A rolling restart fails no request and holds none for 100 ms; an upgrade waits for every node."""

import pytest
from simulator import build_with_fault, check_fails, check_passes, scenario

# In `upgrade`, these leave a metadata daemon, a router and a storage node to the last.
METADATA_LAST, ROUTER_LAST, STORAGE_LAST = 24, 4, 6
HOSTS_VANISH = [seed for seed in range(1, 21) if seed % 4 >= 2]

# name: (scenario, seeds, the complaint, file, sound code, faulty code)
FAULTS = {
    "stop without handing over": (
        "restart-zones",
        range(1, 9),
        "a request waited",
        "src/replica/host.c",
        "handing_over |= give_up_leading(replica, now_ms);",
        ";",
    ),
    "keep a handover that came too late": (
        "restart-again",
        range(1, 9),
        "a request waited",
        "src/paxos/candidate.c",
        "paxos->reluctant && paxos->leader == from->node",
        "false",
    ),
    "wait to dial a leader that has gone": (
        "restart-zones",
        HOSTS_VANISH,
        "a request waited",
        "src/catalog/routes.c",
        "if (rpc_peer_heard_ms(chosen->peer) != 0)",
        "if (true)",
    ),
    "raise the format while a node is away": (
        "upgrade",
        [STORAGE_LAST],
        "is not at format 1",
        "src/metadata/formats.c",
        "else if (nodes[i]->role == PB__ROLE__ROLE_STORAGE)",
        "else if (false)",
    ),
}


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("restart-daemons", 2),
        ("restart-again", 2),
        *(("restart-zones", seed) for seed in range(1, 5)),
        *(("upgrade", seed) for seed in (METADATA_LAST, ROUTER_LAST, STORAGE_LAST)),
    ],
)
def test_clients_notice_nothing(name, seed):
    check_passes(scenario(name, seed))


@pytest.mark.parametrize("name", FAULTS)
def test_a_missing_defence_is_noticed(name, tmp_path):
    where, seeds, complaint, *fault = FAULTS[name]
    program = build_with_fault(tmp_path, *fault)
    check_fails(program, (scenario(where, seed) for seed in seeds), complaint)
