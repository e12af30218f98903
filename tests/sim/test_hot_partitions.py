"""Hot ranges split, and one hot item or a sweep does not."""

import pytest
from simulator import check_passes, scenario


@pytest.mark.parametrize(("name", "tables"), [("heat", 10), ("heat-hardware", 2)])
def test_only_loads_that_a_split_would_help_cause_one(name, tables):
    assert check_passes(scenario(name)).count("partitions serve") == tables
