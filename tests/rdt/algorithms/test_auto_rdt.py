from dataclasses import replace

import numpy as np
import pytest
import torch

import rdt
from rdt.corrections import RECORD_FILE, Scorer, load_record
from rdt.errors import InputError
from rdt.events import CorrectionScore, Report
from rdt.planning import plan_for
from rdt.preparation import prepare
from rdt.spec import ELEMENTS, Situation, resolve
from rdt.training import run
from tests.logs import TINY, learner_on, made_up_log, tiny_spec
from tests.rdt.auditing.rig import pendulums

LOG = pendulums(episodes=10)


def test_the_weights_have_no_unit_and_ignore_padding():
    learner = learner_on(made_up_log(), algo="rdt-auto", tolerance=2, weight_power=2, **TINY)
    errors, real = torch.tensor([[1.0, 4.0, 16.0, 1e9]]), torch.tensor([[True, True, True, False]])
    expected = torch.tensor([[(8 / 9) ** 2, (2 / 3) ** 2, (1 / 3) ** 2, 0]])
    for unit in 1e-4, 1e4:
        torch.testing.assert_close(learner.weigh("action", unit * errors, real), expected)


@pytest.mark.parametrize("returns", [(0, 50, 100), (-100, -50, 0), (990, 995, 1000), (0, 0, 0)])
def test_episodes_are_drawn_by_their_length_and_their_return(returns):
    lengths, returns = np.array([40, 20, 10]), np.array(returns)
    rewards = np.repeat(returns / lengths, lengths).astype(np.float32)
    log = replace(made_up_log(lengths.tolist()), rewards=rewards)
    learner = learner_on(log, algo="rdt-auto", favour=2, **TINY | {"batch_size": 50_000})
    drawn = np.bincount(learner.draw().rows[:, 0], minlength=70) / 50_000

    chances = np.repeat(np.exp(2 * returns / max(np.abs(returns).max(), 1)), lengths)
    np.testing.assert_allclose(drawn, chances / chances.sum(), atol=0.004)


def test_it_is_told_nothing():
    def settings(corrupt, **situation):
        spec = resolve(
            {"dataset": "x", "algo": "rdt-auto", "corrupt": corrupt}, Situation(**situation)
        )
        return spec.model_dump(exclude={"corrupt"})

    assert settings("none") == settings("action:adversarial", task="door", family="adroit")
    assert settings("none") == settings("all:random", task="hopper", family="mujoco")


def test_repairs_are_learned_from_reported_and_recorded(tmp_path):
    spec, events = tiny_spec(LOG, "rdt-auto", steps=2, corrupt="all:random"), []
    result = run(spec, source=LOG, folder=tmp_path, listener=events.append)
    prepared, record = prepare(spec, LOG), load_record(tmp_path / RECORD_FILE)

    assert (
        next(each for each in events if isinstance(each, Report)).corrections == result.corrections
    )
    for element in ELEMENTS:
        part, flags = record.elements[element], prepared.findings.flags[element]
        assert np.array_equal(part.given, prepared.given.values(element))
        assert np.array_equal(part.corrected, prepared.repaired.values(element))
        assert result.corrections[element].count == flags.sum() > 0
        assert result.corrections[element].precision == pytest.approx(part.corrupt[flags].mean())
    assert result.policy.target_return == pytest.approx(prepared.repaired.returns.max())


def test_a_learners_corrections_count_on_top_of_the_audits():
    clean, given, repaired = np.array([[0, 0, 0, 0], [1, 1, 0, 1], [0, 1, 2, 1]])
    scorer = Scorer(given, clean, given != clean, repaired)
    assert scorer.score(np.array([], int), given[:0]) == CorrectionScore(2, 1 / 2, 1 / 3, 1.0)
    # It undoes the false alarm at row 2, and repairs row 1.
    assert scorer.score(np.array([1, 2]), np.array([0, 0])) == pytest.approx(
        CorrectionScore(2, 1.0, 2 / 3, 1 / 3)
    )


def test_the_audit_lets_any_method_learn_from_unusable_values():
    observations = LOG.observations.copy()
    observations[::50, 2], observations[7] = np.nan, 1e30
    log = replace(LOG, observations=observations)
    with pytest.raises(InputError, match=r"column 2 is nan in episode 0.*audit=true"):
        rdt.train(log, algo="bc", steps=2)
    result = rdt.train(log, algo="bc", steps=2, audit=True)
    assert result.corrections["state"].count >= 14
    assert np.isfinite(result.outcomes[0].action_error)
    with pytest.raises(InputError, match="audit=true"):
        plan_for(LOG, {"dataset": "x", "algo": "dt", "corrupt": "state:nan"})
