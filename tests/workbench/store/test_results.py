import math

import pytest

from rdt.events import CorrectionScore, Episode, Evaluation, Note, Outcome, Report, Stage, Started
from workbench.store import add_evaluation, record_events
from workbench.store.lifecycle import delete_runs


@pytest.fixture
def run_id(made_up):
    return made_up("running", done=0)


def report(step, loss=1.0):
    return Report(step, step / 10, 10.0, {"loss": loss}, {"action": CorrectionScore(step, 0.5)})


def evaluation(step, score):
    return Evaluation(step, step / 10, (Outcome(score=score, episodes=(Episode(score, 3),)),))


def test_the_headline_is_the_last_score_and_the_best_stands_beside_it(store, run_id):
    # On a GPU, evaluations may arrive out of order.
    record_events(store, run_id, [evaluation(30, 40.0), evaluation(10, 20.0), evaluation(20, 70.0)])
    run = store.run(run_id)
    assert (run.score, run.evaluated_step, run.best_score, run.best_step) == (40, 30, 70, 20)


def test_the_first_split_is_the_headline_and_episodes_keep_their_details(store, run_id):
    episode = Episode(1.0, 7, True, {"actions": "0122"})
    outcomes = (Outcome("unseen", success_rate=0.2), Outcome("train", 99.0, episodes=(episode,)))
    record_events(store, run_id, [Evaluation(5, 1.0, outcomes)])

    run, (unseen, train) = store.run(run_id), store.evaluations([run_id], latest=True)
    assert (run.success_rate, run.score, run.best_score, run.best_step) == (0.2, None, None, None)
    assert (unseen.headline, train.headline) == (True, False)
    assert store.episodes(train.id) == [episode]


def test_resuming_forgets_what_came_after_the_checkpoint(store, run_id):
    first = [report(10), evaluation(10, 5.0), report(20, loss=9.0), evaluation(20, 90.0)]
    record_events(store, run_id, first)
    record_events(store, run_id, [Started(10, {})])

    run = store.run(run_id)
    assert (run.step, run.score, run.best_score) == (10, 5, 5)
    assert run.corrections == {"action": CorrectionScore(10, 0.5)}

    record_events(store, run_id, [evaluation(10, 5.0), report(20, loss=2.0), evaluation(20, 6.0)])
    assert store.metric(run_id, "loss") == ([10, 20], [1.0, 2.0])
    assert store.corrections(run_id)["action"]["count"] == ([10, 20], [10, 20])
    assert [(one.step, one.score) for one in store.evaluations([run_id])] == [(10, 5), (20, 6)]
    assert store.value("SELECT count(*) FROM episodes") == 2


def test_values_that_are_not_finite_keep_their_steps(store, run_id):
    events = [
        report(1, math.nan),
        report(2, math.inf),
        report(3, -math.inf),
        evaluation(3, math.nan),
    ]
    record_events(store, run_id, [Started(0, {"scale": math.inf}), *events])

    steps, values = store.metric(run_id, "loss")
    assert (steps, str(values)) == ([1, 2, 3], "[nan, inf, -inf]")
    run = store.run(run_id)
    assert (run.score, run.facts) == (None, {"scale": None})


def test_stages_and_messages_show_on_the_run(store, run_id):
    note = Note("No simulator.")
    record_events(store, run_id, [note, Stage("training the attacker", 3, 10), note])
    run = store.run(run_id)
    assert (run.stage, run.stage_done, run.stage_total) == ("training the attacker", 3, 10)
    assert run.messages == ["No simulator."]


def test_a_later_evaluation_replaces_its_like_and_leaves_the_headline(store, made_up):
    run_id = made_up(score=50)
    for scale, score in [(0.1, 1.0), (0.3, 2.0), (0.1, 3.0)]:
        add_evaluation(
            store, run_id, 1000, [Outcome(score=score)], perturbation="random", scale=scale
        )
    stored = store.evaluations([run_id], "eval")
    assert {one.scale: one.score for one in stored} == {0.1: 3, 0.3: 2}
    assert (len(stored), store.run(run_id).score) == (2, 50)


def test_deleting_a_run_deletes_its_rows_and_no_others(store, made_up):
    tables = ("metrics", "timings", "corrections", "evaluations", "episodes", "tags", "study_runs")

    def sizes():
        return [store.value(f"SELECT count(*) FROM {table}") for table in tables]

    made_up(tags=["a"], study="s")
    alone = sizes()
    delete_runs(store, [made_up(tags=["a"], study="s")])
    assert sizes() == alone
    assert all(alone)


def test_the_results_view_has_each_finished_run_once(store, made_up):
    made_up(seed=0), made_up("failed", seed=1), made_up("running", seed=2)
    again = made_up(seed=0)
    assert store.rows("SELECT id FROM results") == [(again,)]
