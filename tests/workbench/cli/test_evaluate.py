import pytest

from tests.rdt.datasets.logs import columns, write_hdf5

SMALL = {"width": 8, "blocks": 1, "context": 2, "evaluations": 1, "attacker_steps": 5}


def train(cli, dataset, **settings):
    flags = [f"--set={key}={value}" for key, value in (SMALL | settings).items()]
    return cli("train", dataset, "--algo=dt", "--steps=20", "--device=cpu", "--json", *flags).json


def test_a_run_is_evaluated_again_and_keeps_its_score(cli, store, tmp_path):
    arrays = columns([20] * 10, state_size=11, action_size=3)
    path = write_hdf5(tmp_path / "log.hdf5", arrays, env_id="Hopper-v4")
    run = train(cli, path, episodes=3, episode_limit=30, corrupt="state:random", fraction=0.5)

    def evaluate(*flags):
        return cli("eval", run["id"], "--json", *flags).json

    plain = evaluate()
    assert (plain["score"], plain["return_mean"]) == (run["score"], run["return_mean"])
    assert plain["success_rate"] is None

    flags = ("--perturb", "random:0,0.5", "--perturb", "action-diff:0.5")
    swept = evaluate(*flags)
    scores = [one["score"] for one in swept["evaluations"]]
    assert (scores[0], len(set(scores)), swept["score"]) == (run["score"], 3, scores[-1])
    assert evaluate(*flags) == swept
    assert evaluate("--perturb", "random:0.5")["score"] == scores[1]
    assert evaluate("--target-return", 3000)["score"] != run["score"]
    assert evaluate("--seed", 9)["score"] != run["score"]
    assert evaluate("--episodes", 1)["episodes"] == 1
    assert "Perturbation" in cli("eval", "last", "--perturb", "random:0.5").out

    stored = store.evaluations([run["id"]], "eval")
    assert {(one.perturbation, one.scale): one.score for one in stored if one.perturbation} == {
        ("random", 0): scores[0],
        ("random", 0.5): scores[1],
        ("action-diff", 0.5): scores[2],
    }
    assert len(stored) == 7
    assert store.run(run["id"]).score == store.run(run["id"]).best_score == run["score"]

    write_hdf5(path, arrays | {"rewards": arrays["rewards"] + 1}, env_id="Hopper-v4")
    assert "has changed since" in cli("eval", run["id"]).err


def test_without_a_simulator_there_is_only_the_held_out_error(cli, store, tiny):
    run = store.run(train(cli, tiny["dataset"])["id"])
    result = cli("eval", run.id, "--json").json
    assert (result["score"], result["action_error"]) == (None, run.action_error)
    assert "no simulator" in cli("eval", run.id, "--perturb", "random:0.1").err


@pytest.mark.parametrize(
    ("status", "flags", "message"),
    [
        ("queued", "", "is queued, and only a finished run"),
        ("stopped", "", "runs resume"),
        ("finished", "--perturb random:-1", "must be numbers"),
        ("finished", "--tasks tasks.json", "--tasks is for Four Rooms"),
        ("finished", "--episodes 0", "episodes = 0"),
        ("finished", "--target-return inf", "finite"),
    ],
)
def test_bad_requests_are_refused(cli, made_up, status, flags, message):
    result = cli("eval", made_up(status), *flags.split())
    assert result.status == 2
    assert message in result.err
