import csv
from pathlib import Path

import pytest

from workbench.analysis.averages import average_table
from workbench.analysis.published import published_score, read_table
from workbench.analysis.scores import score_table

PAPER = {"preset": "paper", "steps": 100_000, "reports": 1}
DOOR = PAPER | {"task": "door", "family": "adroit", "corrupt": "action:adversarial"}


def test_the_papers_own_data_and_recipe_bear_no_mark(made_up, groups):
    for algo in ("dt", "rdt"):
        made_up(algo=algo, dataset="door-expert-v0", fraction=0.01, **DOOR)
    *_, row = score_table(groups(), published=True).rows
    assert [cell.text for cell in row[2:]] == ["published score", "46.9 ± 6.9", "102.0 ± 0.9"]


def test_other_data_and_another_recipe_are_named(made_up, groups):
    made_up(algo="rdt", dataset="my-door", zeta=2, context=20, **DOOR)
    table = score_table(groups(), published=True)
    assert table.rows[-1][-1].text == "102.0 ± 0.9 *‡"
    assert table.notes[-2:] == [
        "* The data differ. The paper used door-expert-v0 (1%).",
        "‡ The recipe differs from the paper's, in zeta.",
    ]


@pytest.mark.parametrize(
    ("choices", "mean"),
    [
        ({"dataset": "hopper-medium-replay-v2"}, 53.7),
        ({"dataset": "hopper-medium-replay-v2", "fraction": 0.1}, 37.3),
        ({"dataset": "hopper-replay"}, 37.3),
        ({"dataset": "kitchen-mixed-v0", "task": "kitchen", "family": "kitchen"}, 22.5),
        ({"dataset": "my-kitchen", "task": "kitchen", "family": "kitchen"}, None),
        ({"rate": 0.5}, None),
        ({"corrupt": "all:random"}, None),
        ({"corrupt": "none"}, None),
        ({"algo": "iql"}, None),
    ],
)
def test_a_group_is_matched_to_its_cell_or_to_none(choices, mean, made_up, groups):
    made_up(**PAPER | {"algo": "dt", "corrupt": "state:random"} | choices)
    score = published_score(*groups())
    assert (score and score.mean) == mean


def test_averages_match_table_1_and_mark_where_it_contradicts_itself(made_up, groups):
    for task in ("halfcheetah", "hopper", "walker2d"):
        for algo in ("defog", "rdt"):
            dataset = {"dataset": f"{task}-medium-replay-v2", "fraction": 0.1, "task": task}
            made_up(algo=algo, corrupt="state:random", **dataset, **PAPER)
    table = average_table(groups(), published=True)
    assert [cell.text for cell in table.rows[1]] == ["", "published", "10.0 ?", "23.1"]
    assert "16.2 in Table 1" in table.notes[-1]


def test_the_shipped_scores_are_the_transcribed_ones(shared_data):
    with Path(shared_data.parent, "published", "rdt-scores.csv").open() as file:
        source = list(csv.DictReader(file))
    assert [{key: row[key] for key in source[0]} for row in read_table("rdt-scores.csv")] == source
