"""The search is real here, but its runs are played by a function, so that none has to train."""

import itertools
import math
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rdt.errors import InputError
from rdt.events import Evaluation, Outcome
from workbench.analysis.importance import importance, seed_share
from workbench.analysis.report import report_exhibits
from workbench.analysis.views import compare_runs
from workbench.runner import Destination, override, read_study, stop, sweep
from workbench.runner.locks import dispatcher_lock, try_lock, worker_lock
from workbench.runner.tuning import Interrupted, tune
from workbench.store import record_events
from workbench.store.lifecycle import mark_ended, mark_running
from workbench.store.searches import Search, Trial, searches

SPACE = """
learning_rate = { low = 1e-5, high = 1e-1, log = true }
context = { low = 1, high = 9 }
schedule = ["constant", "cosine"]
"""


@pytest.fixture
def study(tiny, tmp_path, no_scheduler):
    def write(space=SPACE, dataset=tiny["dataset"], more=""):
        path = tmp_path / "search.toml"
        path.write_text(f"dataset = '{dataset}'\nalgo = 'dt'\n{more}\n[tune.space]\n{space}")
        return read_study(path)

    return write


def valley(spec):
    """Least at a learning rate of 0.001. The other settings are idle."""
    error = abs(math.log10(spec["learning_rate"]) + 3) + spec["seed"] % 1000 / 100
    return (Outcome(action_error=error),)


def play(store, outcomes=valley):
    with store.transaction():
        for run in store.runs_with_status("queued"):
            if result := outcomes(run.spec):
                record_events(store, run.id, [Evaluation(run.steps, 1.0, result)])
            mark_ended(store, run.id, *(["finished"] if result else ["failed", "It diverged."]))


def search(store, study, outcomes=valley, **limits):
    return tune(
        store, study, on_change=lambda *_: play(store, outcomes), **{"parallel": 1} | limits
    )


def test_it_finds_the_valley_and_names_what_matters(store, study):
    found = search(store, study(), trials=30)
    errors = [trial.value for trial in found.trials]
    assert found.objective == "action_error"
    assert found.ranked[0].value == min(errors) < 0.2
    assert np.median(errors[15:]) < 0.7  # drawing at random gives 1
    assert {run.seed for run in store.runs()} == {1000, 1001, 1002}
    shares = importance(found)
    assert next(iter(shares)) == "learning_rate"
    assert (sum(shares.values()), shares["seed"]) == pytest.approx((1, 0), abs=0.01)


def test_fresh_seeds_of_the_winner_are_shown_without_its_trial(store, study, cli):
    grid = study()
    [trial] = search(store, grid, trials=1).trials
    sweep(store, override(grid, trial.settings | {"seed": [0, 1]}))
    play(store)
    assert len({run.group_id for run in store.runs()}) == 1

    comparison = compare_runs(store, store.runs(), "search")
    [results] = [each for each in report_exhibits(comparison) if each.title == "Results"]
    figure = results.rows[0][-1].text
    assert figure.endswith("(2)")
    assert figure in cli("compare", "--study", "search").out


def test_the_seeds_share_is_its_share_of_the_variance():
    random = np.random.default_rng(0)
    trials = random.normal(0, 1, (2000, 1)) + random.normal(0, 2, (2000, 3))
    assert seed_share(trials.tolist()) == pytest.approx(4 / 5, abs=0.03)


def test_too_little_evidence_gives_no_importance():
    trials = [Trial(n, {"context": n}, "finished", by_seed=[5.0, 5.0]) for n in range(1, 7)]
    level = Search(1, "level", {"context": list(range(1, 7))}, "score", trials)
    assert importance(level) == importance(replace(level, trials=trials[:1])) == {}


def test_test_splits_never_reach_the_objective(store, study):
    def every_split(spec):
        assert spec["splits"] == "validation"
        scores = {
            "test_unreachable": 99,
            "train": 99,
            "validation_reachable": 30,
            "validation_unreachable": 10,
        }
        return tuple(Outcome(split, score) for split, score in scores.items())

    asking_for_tests = override(study(dataset="four-rooms-optimal"), {"splits": "test"})
    assert search(store, asking_for_tests, every_split, trials=1).trials[0].by_seed == [20] * 3


def test_a_failed_run_fails_its_trial_and_an_impossible_one_is_skipped(store, study):
    def fragile(spec):
        return None if spec["heads"] == 2 and spec["seed"] == 1 else valley(spec)

    found = search(store, study("heads = [1, 2, 7]", more="seed = [0, 1]"), fragile, trials=10)
    fates = {trial.settings["heads"]: (trial.status, trial.error or "") for trial in found.trials}
    assert fates[1] == ("finished", "")
    assert (fates[2][0], "It diverged." in fates[2][1]) == ("failed", True)
    assert (fates[7][0], "do not divide" in fates[7][1]) == ("failed", True)


def test_the_method_can_be_searched_too(store, study):
    search(store, study('algo = ["bc", "rdt"]\nzeta = [1, 2]', more="seed = 0"), trials=8)
    assert {(run.algo, "zeta" in run.choices) for run in store.runs()} == {
        ("bc", False),
        ("rdt", True),
    }


def test_more_trials_extend_a_search_and_other_settings_begin_another(store, study):
    short = search(store, study(), trials=2)
    assert search(store, study(), trials=3).trials[:2] == short.trials
    assert len(search(store, override(study(), {"steps": 7}), trials=1).trials) == 1
    assert [len(each.trials) for each in searches(store)] == [1, 3]


def test_a_stopped_run_pauses_the_search(store, study):
    with pytest.raises(Interrupted, match="Run 1, of trial 1, was stopped"):
        tune(store, study(), trials=1, on_change=lambda *_: stop(store, store.ids("queued")))
    assert search(store, study(), trials=1).ranked[0].runs == [1, 2, 3]


def test_a_killed_search_resumes_as_if_nothing_had_happened(store, study, cli, until, tmp_path):
    arguments = ["tune", study().source, "--trials", "4", "--parallel", "1"]
    with subprocess.Popen([sys.executable, "-m", "workbench", *arguments]) as tuner:
        try:
            until(lambda: len(store.ids()) == 3)
            assert "Another command is tuning" in cli(*arguments).err
            play(store)
            until(lambda: len(store.ids()) == 6)
        finally:
            tuner.send_signal(signal.SIGKILL)

    resumed = search(store, study(), trials=4)
    assert [trial.runs for trial in resumed.trials] == [[n, n + 1, n + 2] for n in (1, 4, 7, 10)]
    with store.transaction():
        store.rows("DELETE FROM searches")
    assert search(store, study(), trials=4).trials == resumed.trials

    printed = cli(*arguments, "--json")
    assert printed.json["best"]["settings"] == resumed.ranked[0].settings
    assert printed.json["importance"].keys() == {"learning_rate", "context", "schedule", "seed"}
    assert cli("report", "--study", "search", "--out", tmp_path / "r.html").status == 0
    assert 'alt="Parameter importance"' in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ("", "at least 1 item"),
        ("contxt = [1, 2]", "Did you mean 'context'"),
        ("seed = [1, 2]", "cannot be tuned"),
        ("context = 5", "a list of choices, or a range"),
        ("context = []", "numbers or text"),
        ("context = { low = 1.5, high = 4 }", "whole numbers"),
        ("context = { low = 4, high = 1 }", "low must be below high"),
        ("context = { low = 1, hihg = 4 }", "Did you mean 'high'"),
        ("dropout = { low = 0, high = 0.5, log = true }", "start above 0"),
        ("dropout = { low = 0, high = inf }", "finite"),
        ("dropout = { low = 0, high = 5 }", "less than 1"),
        ('schedule = ["cosine", "sine"]', "'sine'"),
        ("schedule = { low = 0, high = 1 }", "not a number"),
    ],
)
def test_a_bad_space_is_refused_before_anything_runs(space, cause, store, study):
    with pytest.raises(InputError, match=cause):
        search(store, study(space), trials=1)
    assert not store.ids()


def test_on_ray_trials_are_added_until_one_has_to_wait(store, study, made_up):
    polls, cores = itertools.count(), 7

    def start_what_fits(*_):
        for run_id in store.ids("queued")[: cores - len(made_up.locks)]:
            made_up.locks[run_id] = try_lock(worker_lock(store, run_id))
            mark_running(store, run_id, 1, "cpu", "far")

    with try_lock(dispatcher_lock(store, "auto")):
        found = tune(
            store,
            study(),
            trials=9,
            destination=Destination("auto"),
            on_change=start_what_fits,
            should_stop=lambda: next(polls) == 6,
        )
        stop(store, store.ids("queued"))
    assert [len(trial.runs) for trial in found.trials] == [3, 3, 3]
    assert {run.cluster for run in store.runs()} == {"auto"}
    for run_id in store.ids("running"):
        mark_ended(store, run_id, "stopped")
