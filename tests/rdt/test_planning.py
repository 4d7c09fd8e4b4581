import shutil

import pytest

import rdt
from rdt.errors import InputError
from rdt.planning import plan_run
from rdt.spec import PRESETS, Situation, load_spec, method_names, resolve
from tests.logs import made_up_log


@pytest.fixture
def plan(tmp_path):
    rdt.save_dataset(made_up_log(), tmp_path / "log.hdf5")
    return lambda **choices: plan_run({"dataset": str(tmp_path / "log.hdf5"), **choices})


def test_identity_follows_content_and_settings_not_paths_or_devices(plan, tmp_path):
    shutil.copy(tmp_path / "log.hdf5", tmp_path / "copy.hdf5")
    base = plan()
    for same in (
        plan(dataset=str(tmp_path / "copy.hdf5")),
        plan(device="cpu", threads=2),
        plan(steps=str(base.spec.steps), sample_seed=0),
        plan(rate=0.5),  # there is no corruption for it to change
    ):
        assert same.identity == base.identity
    for other_seed in (plan(seed=1), plan(eval_seed=1)):
        assert (other_seed.identity != base.identity, other_seed.group) == (True, base.group)
    for other in (plan(steps=7), plan(algo="dt"), plan(corrupt="state:random")):
        assert other.group != base.group

    rdt.save_dataset(made_up_log(seed=1), tmp_path / "log.hdf5", force=True)
    assert plan().group != base.group


@pytest.mark.parametrize(
    ("situation", "element", "expected"),
    [  # p, β for actions, β for rewards and ζ, from the paper's Table 3
        (Situation("hopper", "mujoco", large=True), "state", (0, 1, 10, None)),
        (Situation("hopper", "mujoco", large=True), "action", (0, 0.1, 0, 3)),
        (Situation("hopper", "mujoco", large=True), "reward", (0, 0.1, 0.1, 6)),
        (Situation("hopper", "mujoco"), "state", (0.1, 0.1, 0.1, None)),
        (Situation("hopper", "mujoco"), "action", (0.1, 0.1, 0.1, 5)),
        (Situation(), "reward", (0.2, 0.1, 0.1, 6)),
        (Situation("kitchen", "kitchen"), "state", (0.1, 10, 10, None)),
        (Situation("kitchen", "kitchen"), "action", (0.1, 10, 10, 1.5)),
        (Situation("kitchen", "kitchen"), "reward", (0, 10, 10, 3)),
        (Situation("door", "adroit"), "state", (0.1, 0.1, 0, None)),
        (Situation("door", "adroit"), "action", (0.1, 10, 0, 6)),
        (Situation("door", "adroit"), "reward", (0.1, 0.1, 0.1, 6)),
    ],
)
def test_the_paper_preset_is_the_papers_table(situation, element, expected):
    choices = {"dataset": "", "algo": "rdt", "preset": "paper", "corrupt": f"{element}:adversarial"}
    spec = resolve(choices, situation)
    zeta = None if spec.correct == "off" else spec.zeta
    assert (spec.embedding_dropout, spec.beta_action, spec.beta_reward, zeta) == expected
    assert spec.correct in ("off", element)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("algo", method_names())
def test_a_preset_never_overrides_a_choice_and_a_spec_survives_storage(algo, preset):
    choices = {"dataset": "", "algo": algo, "preset": preset, "steps": "7", "clip_norm": "none"}
    spec = resolve(choices, Situation("hopper", "mujoco"))
    assert (spec.steps, spec.clip_norm) == (7, None)
    assert load_spec(spec.model_dump(mode="json")) == spec


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"algo": "rtd"}, "Unknown method 'rtd'"),
        ({"algo": "dt", "widht": 3}, "Did you mean 'width'"),
        ({"rate": 2}, "rate = 2: Input should be less than or equal to 1"),
        ({"scale": "nan"}, "finite"),
        ({"corrupt": "state"}, "needs a mode"),
        ({"corrupt": ["all:random", "state:adversarial"]}, "two modes"),
        ({"algo": "dt", "heads": 7}, "7 heads do not divide"),
        ({"algo": "rdt", "reward_weight": 0, "correct": "both"}, "needs reward prediction"),
        ({"device": "gpu"}, "Unknown device"),
        ({"env": "Hopper-v5"}, "does not fit Hopper-v5"),
    ],
)
def test_bad_choices_are_named(plan, choices, message):
    with pytest.raises(InputError, match=message):
        plan(**choices)
