"""The checker that the fault tests rely on must itself be able to fail."""

import pytest
from harness.load import Operation, check_key


def history(*steps):
    """One operation after another, each given as (saw, wrote)."""
    return [Operation("key", i, i + 0.5, *step) for i, step in enumerate(steps)]


def test_a_sound_history_passes():
    assert check_key(history((None, "a"), ("a", None), ("a", "b"), ("b", None))) == "b"


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([(None, "a"), ("a", "b"), ("a", "c")], id="lost write"),
        pytest.param([(None, "a"), ("b", "b")], id="write run twice"),
        pytest.param([(None, "a"), ("a", "b"), ("a", None)], id="stale read"),
        pytest.param([("a", "b"), (None, "a")], id="writes out of order"),
        pytest.param([(None, "a"), ("z", None)], id="invented value"),
    ],
)
def test_a_broken_history_fails(steps):
    with pytest.raises(AssertionError):
        check_key(history(*steps))


def test_a_history_carries_on_from_the_last_value_of_the_one_before():
    last = check_key(history((None, "a"), ("a", "b")))
    assert check_key(history(("b", None), ("b", "c")), last) == "c"
    for lost in (None, "a"):
        with pytest.raises(AssertionError):
            check_key(history((lost, None)), last)
