import pytest

from rdt.events import Episode, Outcome
from workbench.analysis import charts, splits
from workbench.store import add_evaluation


def drawn(figure):
    return {
        (panel.title, series.label): {x: pytest.approx(y.value) for x, y in series.points.items()}
        for panel in figure.panels
        for series in panel.series
    }


def test_learning_curves_pool_finished_seeds_step_by_step(store, made_up, groups):
    for seed, status in enumerate(["finished", "finished", "failed"]):
        made_up(
            status,
            seed=seed,
            evaluations=2,
            outcomes=lambda share, seed=seed: (Outcome(score=100 * share + 2 * seed),),
        )
    figure = charts.learning_curves(store, groups())
    assert drawn(figure) == {("hopper-replay\nclean", "rdt"): {500: 51, 1000: 101}}
    assert figure.panels[0].series[0].points[500].margin == pytest.approx(12.706, abs=1e-3)


def test_a_line_joins_groups_that_differ_in_one_setting(seeded, groups):
    for algo, drop in [("dt", 60), ("rdt", 20)]:
        for rate in (0.5, 0.1, 0.3):
            seeded([50 - drop * rate], algo=algo, corrupt="state:random", rate=rate)
        seeded([7], algo=algo, corrupt="state:random", scale=2)
        seeded([99], algo=algo)
    assert drawn(charts.against(groups(), "rate")) == {
        ("hopper-replay\nstate:random", "dt"): {0.1: 44, 0.3: 32, 0.5: 20},
        ("hopper-replay\nstate:random", "rdt"): {0.1: 48, 0.3: 44, 0.5: 40},
    }
    assert list(drawn(charts.against(groups(), "scale")).values()) == [
        {1: 32, 2: 7},
        {1: 44, 2: 7},
    ]


def test_a_line_keeps_its_studys_label_and_leaves_out_a_derived_value(seeded, groups):
    for score, target in [(1, 10), (2, 20), (3, "none")]:
        seeded([score], target_return=target, study="targets", label="small DT")
    figure = charts.against(groups("targets"), "target_return")
    assert drawn(figure) == {("hopper-replay\nclean", "small DT"): {10: 1, 20: 2}}


def test_a_setting_that_is_no_number_gets_bars(seeded, groups):
    seeded([30])
    seeded([20], use_returns=False)
    figure = charts.against(groups(), "use_returns")
    assert (figure.kind, *drawn(figure).values()) == ("bars", {"true": 30, "false": 20})


def test_perturbation_takes_only_evaluations_on_the_runs_own_terms(store, seeded, groups):
    def evaluate(run_id, score, scale, episodes=10, target_return=3000.0, **terms):
        outcome = Outcome(
            score=score, target_return=target_return, episodes=(Episode(0, 1),) * episodes
        )
        add_evaluation(store, run_id, 1000, [outcome], perturbation="random", scale=scale, **terms)

    first, second, _unevaluated = seeded([50, 60, 0])
    evaluate(first, 30, 0.5, episodes=100)
    evaluate(first, -99, 0.5, episodes=2)
    evaluate(first, -99, 0.2, target_return=10.0)
    evaluate(first, -99, 0.3, seed=7)
    evaluate(second, 40, 0.5)
    assert drawn(charts.perturbation(store, groups())) == {
        ("hopper-replay\nclean; random at test time", "dt"): {0: 55, 0.5: 35}
    }


@pytest.fixture
def rooms(made_up):
    """Adds a run that solves the first few of four tasks in each split, in two steps too many."""

    def add(train, unreachable, **choices):
        def outcome(split, solved):
            details = [{"task": {"number": n}, "optimal": 5 + n // 2} for n in range(4)]
            episodes = tuple(
                Episode(n < solved, each["optimal"] + 2 if n < solved else 20, n < solved, each)
                for n, each in enumerate(details)
            )
            return Outcome(split, 25.0 * solved, solved / 4, solved / 4, episodes=episodes)

        outcomes = (outcome("test_unreachable", unreachable), outcome("train", train))
        place = {"dataset": "four-rooms-optimal", "task": "four-rooms", "family": "four-rooms"}
        made_up(algo="dt", evaluations=1, outcomes=lambda _: outcomes, **place | choices)

    return add


def test_success_by_split_and_a_gap_that_is_paired_by_run(store, rooms, groups):
    rooms(4, 2, seed=0)
    rooms(3, 1, seed=1)
    table = splits.split_table(store, groups())
    assert table.columns[3:] == ["train", "test_unreachable", "Gap"]
    assert [cell.text for cell in table.rows[0][3:]] == [
        "87.5 ± 158.8",
        "37.5 ± 158.8",
        "50.0 ± 0.0",
    ]
    assert [*drawn(splits.success_by_split(store, groups())).values()] == [
        {"train": 87.5, "test_unreachable": 37.5}
    ]
    assert [*drawn(splits.generalisation_gap(store, groups())).values()] == [
        {"four-rooms-optimal, clean": 50}
    ]


def test_steps_count_solved_tasks_only(store, rooms, groups):
    rooms(3, 1)
    title = "four-rooms-optimal\nclean; "
    steps = drawn(splits.steps_against_optimum(store, groups()))
    assert steps[f"{title}train", "dt"] == {5: 7, 6: 8}
    assert steps[f"{title}test_unreachable", "dt"] == {5: 7}
    assert drawn(splits.steps_by_task(store, groups())) == {
        (f"{title}train", "optimum"): {"1": 5, "2": 5, "3": 6, "4": 6},
        (f"{title}train", "dt"): {"1": 7, "2": 7, "3": 8},
    }


def test_success_against_the_share_of_random_actions(store, rooms, groups):
    rooms(4, 2)
    rooms(2, 1, dataset="four-rooms-suboptimal")
    rooms(0, 0, dataset="four-rooms-mixed")
    assert drawn(splits.against_by_split(store, groups(), "random_share")) == {
        ("clean; train", "dt"): {0: 100, 0.5: 50},
        ("clean; test_unreachable", "dt"): {0: 50, 0.5: 25},
    }
