"""The scrub reaches every partition, and does not stand in the way of the checkers."""

from simulator import check_passes, scenario


def test_partitions_take_turns_when_a_node_cannot_scrub_them_all_in_time():
    check_passes(scenario("scrub-backlog"))


def test_replicas_are_compared_though_the_scrub_keeps_moving_their_slot():
    check_passes(scenario("scrub-agreement"))
