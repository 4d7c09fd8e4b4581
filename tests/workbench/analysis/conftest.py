import pytest

from workbench.analysis.grouping import group_runs


@pytest.fixture
def groups(store):
    """`groups()` are those of every run so far."""
    return lambda study=None: group_runs(store, store.runs(), study)


@pytest.fixture
def seeded(made_up):
    """`seeded([40, 50], algo="dt")` adds a finished run for each score."""

    def add(scores, **choices):
        choices = {"algo": "dt", "reports": 1} | choices
        return [made_up(score=score, seed=seed, **choices) for seed, score in enumerate(scores)]

    return add
