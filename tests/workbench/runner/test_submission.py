from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rdt.errors import InputError
from workbench import runner
from workbench.runner import Study
from workbench.runner.estimates import START_UP
from workbench.store import StoredStudy
from workbench.store.lifecycle import mark_ended, update_run

pytestmark = pytest.mark.usefixtures("no_scheduler")


def plans(choices):
    return [each.plan for each in runner.plan_study(Study("", choices))]


def test_a_second_sweep_does_only_what_is_missing(store, tiny):
    runner.sweep(store, Study("first", tiny | {"seed": [0, 1, 2, 3, 4]}))
    for run_id, status in enumerate(["finished", "stopped", "lost", "failed"], 1):
        mark_ended(store, run_id, status)

    again = runner.sweep(store, Study("second", tiny | {"seed": [0, 1, 2, 3, 4, 5]}))
    assert (again.ids, again.queued) == ([1, 2, 3, 4, 5, 6], [2, 3, 4, 6])
    assert [run.status for run in store.runs()] == ["finished"] + ["queued"] * 5
    assert (store.run(1).studies, store.run(6).studies) == (["first", "second"], ["second"])


def test_a_run_that_joins_a_study_leaves_its_title(store, tiny):
    runner.sweep(store, Study("s", tiny, metadata={"title": "Mine"}))
    runner.sweep(store, Study("s", tiny | {"seed": 1, "label": "late"}))
    assert store.study("s") == StoredStudy("s", {"title": "Mine"}, [(1, ""), (2, "late")])


def test_a_finished_run_stands_for_its_stopped_twin(store, tiny):
    finished, stopped = runner.submit(store, plans(tiny) * 2)
    mark_ended(store, finished, "finished"), mark_ended(store, stopped, "stopped")
    assert runner.sweep(store, Study("", tiny)) == runner.Submission([finished], [])


def test_a_sweep_finds_its_runs_after_the_data_has_moved(store, tiny, tmp_path):
    runner.stop(store, runner.sweep(store, Study("", tiny)).ids)
    moved = str(Path(tiny["dataset"]).rename(tmp_path / "moved.hdf5"))
    assert runner.sweep(store, Study("", tiny | {"dataset": moved})).queued == [1]
    assert store.run(1).spec["dataset"] == moved


def test_sweeps_at_the_same_moment_add_each_run_once(store, tiny):
    study = Study("s", tiny | {"seed": list(range(10))})
    planned = runner.plan_study(study)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: runner.sweep(store, study, planned), range(4)))
    assert sorted(n for result in results for n in result.queued) == store.ids() == results[0].ids


def test_one_bad_point_queues_nothing(store, tiny):
    with pytest.raises(InputError, match="rate = 7"):
        runner.sweep(store, Study("", tiny | {"rate": [0.1, 7]}))
    with pytest.raises(InputError, match="no device cuda:99"):
        runner.sweep(store, Study("", tiny | {"device": "cuda:99"}))
    assert store.ids() == []


def test_a_folder_left_by_a_deleted_database_is_set_aside(store, tiny):
    store.folder(1).mkdir(parents=True)
    (store.folder(1) / "checkpoint.safetensors").write_text("another run's")
    runner.submit(store, plans(tiny))
    [kept] = store.home.glob("runs/*/checkpoint.safetensors")
    assert kept.parent.name.startswith("1.orphan-")


def test_estimates_follow_the_model_and_then_earlier_runs(store, tiny):
    runner.set_slots(store, "cpu", 2)
    choices = tiny | {"env": "none", "steps": 1000}
    small, large = runner.estimate(store, plans(choices | {"width": [8, 512]})).each
    assert START_UP < small < large
    assert not runner.estimate(store, plans(choices)).measured

    [run_id] = runner.submit(store, plans(choices))
    update_run(store, run_id, step=1000, seconds=97.0, updates_per_second=10.0, device="cpu")
    mark_ended(store, run_id, "finished")
    seeds = runner.estimate(store, plans(choices | {"seed": [0, 1, 2, 3]}))
    assert seeds == runner.Estimate([0, 100, 100, 100], wall_seconds=150, measured=True)
    longer = runner.estimate(store, plans(choices | {"steps": 5000}))
    assert longer.seconds == pytest.approx(START_UP + 500)
