import pytest

from rdt.events import Episode, Outcome
from workbench.runner import Study, override, study_evaluations
from workbench.store import add_evaluation

STUDY = Study("noisy", metadata={"evaluate": {"perturb": ["random:0.1,0.2"], "episodes": 5}})


def test_only_missing_evaluations_of_finished_runs_are_done(store, made_up, monkeypatch):
    def evaluate(run_id, scale, episodes):
        outcome = Outcome(score=1, target_return=3000.0, episodes=(Episode(0, 1),) * episodes)
        add_evaluation(store, run_id, 1000, [outcome], perturbation="random", scale=scale)

    ids = whole, half, short, _ = [made_up(seed=n) for n in range(3)] + [made_up("failed", seed=3)]
    for run_id, scale, episodes in [
        (whole, 0.1, 5),
        (whole, 0.2, 5),
        (half, 0.1, 5),
        (short, 0.1, 2),
    ]:
        evaluate(run_id, scale, episodes)
    asked = {}
    monkeypatch.setattr(
        study_evaluations,
        "reevaluate",
        lambda store, run, request: asked.setdefault(run.id, request.perturb),
    )
    assert study_evaluations.evaluate_study(store, STUDY, ids, processes=1) == {}
    assert asked == {half: ("random:0.2",), short: ("random:0.1", "random:0.2")}


def test_overriding_the_episodes_shortens_these_evaluations_too():
    assert study_evaluations.evaluation_request(STUDY).episodes == 5
    assert study_evaluations.evaluation_request(override(STUDY, {"episodes": 2})).episodes is None


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("[evaluate]\nperturb = ['randm:0.1']", "Did you mean 'random'"),
        ("[evaluate]\nepisodes = 0", "from 1 to 10,000"),
        ("[evaluate]\nepisode = 5", "Did you mean 'episodes'"),
        ("[report]\npublished = 'yes'", "true or false"),
        ("[[report.figure]]\nkind = 'bar'", "Did you mean 'bars'"),
        ("[[report.figure]]\nkind = 'against'", "takes a setting"),
        ("[[report.figure]]\nkind = 'bars'\nlabels = [1]", "must be a list"),
    ],
)
def test_a_sweep_refuses_a_bad_table_before_it_queues_anything(table, cause, cli, store, tmp_path):
    (tmp_path / "study.toml").write_text(f"dataset = 'hopper-replay'\n{table}")
    printed = cli("sweep", tmp_path / "study.toml", "--detach")
    assert (printed.status, cause in printed.err, store.ids()) == (2, True, []), printed.err
