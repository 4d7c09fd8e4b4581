import math
from dataclasses import replace

import pytest

from rdt.events import Episode, Outcome
from rdt.planning import NOT_IDENTITY
from rdt.spec import SEEDS
from workbench.analysis.aggregates import aggregate_table, aggregates
from workbench.analysis.averages import average_table
from workbench.analysis.grouping import FREE_SETTINGS, group_runs
from workbench.analysis.scores import score_table
from workbench.analysis.settings import settings_table
from workbench.store.lifecycle import update_run
from workbench.store.searches import Trial, open_search, save_trial


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


def test_groups_of_one_three_and_five_seeds_with_a_failure(seeded, made_up, groups):
    seeded([40], algo="bc")
    seeded([10, 20, 30], algo="dt")
    seeded([50, 52, 54, 56, 58], algo="rdt")
    made_up("failed", algo="dt", seed=9, score=1000, error="Out of memory.")

    table = score_table(groups())
    assert table.columns == ["Dataset", "Corruption", "Measure", "bc", "dt", "rdt"]
    # t is 4.303 for three values and 2.776 for five. bc's episodes are 10 apart, or 0.307 points.
    assert texts(table)[0] == [
        *("hopper-replay", "clean", "final score"),
        *("40.0 ± 0.8† (1)", "20.0 ± 24.8 (3), 1 failed", "54.0 ± 3.9 (5)"),
    ]
    assert [cell.emphasis for cell in table.rows[0][3:]] == ["plain", "warning", "strong"]
    assert "Left out: run 10 (dt hopper-replay seed 9): Out of memory." in table.notes


def test_no_figure_depends_on_the_other_groups_shown(store, seeded, groups):
    own = seeded([10, 25, 31]) + seeded([61, 80, 72], corrupt="state:random")
    own += seeded([30, 20, 45], algo="rdt") + seeded(
        [70, 90, 66], algo="rdt", corrupt="state:random"
    )
    seeded([1, 2, 3], algo="bc")
    seeded([5, 9], algo="bc", corrupt="reward:random")

    alone = group_runs(store, store.runs(own))
    assert [group.final for group in alone] == [g.final for g in groups() if g.method != "bc"]
    assert aggregates(alone) == aggregates(groups())[1:]
    assert "not comparable" in aggregate_table(groups()).notes[-1]


def test_the_final_score_leads_and_the_best_stands_beside_it(made_up, groups):
    for seed, peak in enumerate([80, 90]):
        made_up(
            seed=seed, outcomes=lambda share, top=peak: (Outcome(score=top if share < 1 else 30),)
        )
    assert [row[2:] for row in texts(score_table(groups()))] == [
        ["final score", "30.0 ± 0.0 (2)"],
        ["best score", "85.0 ± 63.5"],
    ]


def test_a_narrow_table_puts_the_corruption_under_the_dataset(seeded, groups):
    seeded([10, 10])
    wide, long = score_table(groups()), score_table(groups(), layout="long", best=False)
    assert wide.narrowed(80) is wide
    assert texts(wide.narrowed(40)) == [
        ["hopper-replay", "final score", "10.0 ± 0.0 (2)"],
        ["clean", "best score", "10.0 ± 0.0"],
    ]
    assert texts(long.narrowed(40))[1] == ["clean", "", "", ""]


def test_a_repeated_identity_counts_once(made_up, groups):
    made_up("failed", seed=0, error="A full disk.")
    made_up(seed=0, score=10)
    latest = made_up(seed=0, score=10)
    made_up("stopped", seed=0)
    other = made_up(seed=1, score=40)
    [group] = groups()
    assert ([run.id for run in group.runs], group.final.value) == ([latest, other], 25)
    assert not group.failures


@pytest.mark.parametrize("status", ["queued", "running", "stopped", "lost", "failed"])
def test_an_unfinished_run_is_shown_and_never_averaged(status, seeded, made_up, groups):
    seeded([10, 10])
    made_up(status, algo="dt", seed=5, score=99)
    made_up(status, algo="rdt", score=99)
    assert texts(score_table(groups()))[0][3:] == [
        f"10.0 ± 0.0 (2), 1 {status}",
        f"– (0), 1 {status}",
    ]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_result_that_is_not_finite_is_a_failure(bad, seeded, made_up, groups):
    seeded([10, 10])
    made_up(algo="dt", seed=5, outcomes=lambda share: (Outcome(score=bad if share == 1 else 99),))
    [group] = groups()
    assert (group.final.value, group.best.value, len(group.failures)) == (10, 10, 1)


def test_returns_and_action_errors_are_named_and_kept_out_of_scores(seeded, made_up, groups):
    seeded([10, 20])
    for seed in range(2):
        returns = (Outcome(return_mean=5000.0 + seed, episodes=(Episode(5000, 9),)),)
        made_up(
            algo="dt", seed=seed, dataset="cart", task="Cart-v1", outcomes=lambda _, r=returns: r
        )
        for algo, error in [("dt", 0.5), ("rdt", 0.25)]:
            made_up(
                algo=algo,
                seed=seed,
                dataset="plant",
                task=None,
                outcomes=lambda share, least=error: (Outcome(action_error=least * (1 + share)),),
            )

    table = score_table(groups(), layout="long")
    assert [[row[0], *row[3:]] for row in texts(table)] == [
        ["cart", "return", "5000.5 ± 6.4 (2)", "5000.5 ± 6.4"],
        ["hopper-replay", "score", "15.0 ± 63.5 (2)", "15.0 ± 63.5"],
        ["plant", "action error", "1 ± 0 (2)", "0.6 ± 0"],
        ["plant", "action error", "0.5 ± 0 (2)", "0.3 ± 0"],
    ]
    assert table.rows[3][4].emphasis == "strong"
    found = {(each.method, each.measure): each for each in aggregates(groups())}
    assert found["dt", "score"].interquartile_mean.value == 15
    assert found["dt", "return"].interquartile_mean is None
    assert found["rdt", "action error"].probability_of_improvement.value == 1
    assert texts(average_table(groups())) == [["MuJoCo", "clean", "15.0 ± 63.5 (2)"]]


def test_the_settings_that_differ_label_the_groups(seeded, groups):
    seeded([1, 2], width=32)
    seeded([3, 4], width=64)
    seeded([5, 6], width=64, corrupt="all:random", rate=0.5, fraction=0.1)
    seeded([7, 8], algo="rdt", width=64, correct="off")
    assert [(g.dataset, g.corruption, g.method, g.final.value) for g in groups()] == [
        ("hopper-replay", "clean", "dt width=32", 1.5),
        ("hopper-replay", "clean", "dt width=64", 3.5),
        ("hopper-replay", "clean", "rdt width=64", 7.5),
        ("hopper-replay (10%)", "all:random rate=0.5", "dt width=64", 5.5),
    ]
    assert ["width", "32", "dt width=32"] in texts(settings_table(groups()))


def test_what_a_preset_sets_for_each_attack_is_still_one_method(seeded, groups):
    for element in ("reward", "state", "action"):
        seeded([1], algo="rdt", preset="paper", corrupt=f"{element}:random")
    assert len({group.settings["correct"] for group in groups()}) == 3
    assert [(group.corruption, group.method) for group in groups()] == [
        (f"{element}:random", "rdt") for element in ("state", "action", "reward")
    ]


def test_changed_data_presets_and_code_are_told_apart(store, seeded, groups):
    first, edited, retuned, revised = store.runs(seeded([1, 2, 3, 4]))
    update_run(store, edited.id, dataset_hash="abcdef99", group_id="edited")
    update_run(store, retuned.id, spec=retuned.spec | {"blocks": 9}, group_id="retuned")
    update_run(store, revised.id, group_id="revised")
    labels = {group.final.value: (group.dataset, group.method) for group in groups()}
    assert len(set(labels.values())) == 4
    assert labels[2] == ("hopper-replay #abcdef", "dt")
    assert labels[3] == (f"hopper-replay #{first.dataset_hash[:6]}", "dt blocks=9")


def test_one_file_under_two_names_is_one_dataset(store, seeded):
    seeded([1], algo="dt")
    seeded([2], algo="rdt")
    first, second = store.runs()
    runs = [first, replace(second, dataset="renamed")]
    assert {group.dataset for group in group_runs(store, runs)} == {"hopper-replay"}


def test_a_study_lends_its_labels(seeded, groups):
    seeded([1, 2], study="parts", label="plain")
    seeded([3, 4], study="parts", label="wide", width=32)
    seeded([5, 6], study="parts", label="wide", width=16)
    assert [group.method for group in groups("parts")] == [
        "plain",
        "wide width=32",
        "wide width=16",
    ]


def test_the_free_settings_are_those_outside_a_groups_identity():
    assert {*SEEDS, *NOT_IDENTITY} - {"preset", "env"} == FREE_SETTINGS


def test_a_searchs_seeds_count_only_until_there_are_fresh_ones(store, made_up, cli):
    tried = [made_up(seed=seed, score=90) for seed in (1000, 1001)]
    save_trial(store, open_search(store, "tuned", "", {}), Trial(1, {}, "finished", tried, [90.0]))
    assert cli("compare", "--json").json["groups"][0]["mean"] == 90

    made_up(seed=0, score=40), made_up(seed=1, score=60)
    [group] = cli("compare", "--json").json["groups"]
    assert (group["mean"], group["tuned_on"], group["unfinished"]) == (50, 2, 0)
    assert "a search's own are not counted (2 left out)" in cli("compare").out
