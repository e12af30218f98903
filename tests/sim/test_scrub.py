"""The scrub reaches every partition."""

from simulator import check_passes, scenario


def test_partitions_take_turns_when_a_node_cannot_scrub_them_all_in_time():
    check_passes(scenario("scrub-backlog"))
