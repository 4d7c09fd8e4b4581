"""Small made-up logs, and learners on them."""

import numpy as np

from rdt.datasets import Continuous, Discrete, Trajectories
from rdt.planning import plan_for
from rdt.spec import find_method
from rdt.training import build_learner

TINY = {"width": 16, "blocks": 2, "context": 4, "batch_size": 8}


def made_up_log(lengths=(1, 3, 12, 30, 7), discrete=False, seed=0, state_size=5, action_size=3):
    """Actions and rewards follow from the states, so that there is something to learn."""
    random = np.random.default_rng(seed)
    steps = sum(lengths)
    observations = random.normal(2, 3, (steps, state_size))
    signals = np.tanh((observations - 2) @ random.normal(0, 0.2, (state_size, action_size)))
    ends = np.zeros(steps, bool)
    ends[np.cumsum(lengths) - 1] = True
    bounds = Continuous((-1.0,) * action_size, (1.0,) * action_size)
    return Trajectories.from_arrays(
        observations,
        signals.argmax(1) if discrete else signals,
        1 + signals[:, 0],
        terminals=ends,
        action_space=Discrete(action_size) if discrete else bounds,
    )


def tiny_spec(data, algo="rdt", **choices):
    """Any method's `fast` recipe, shrunk to run in a moment."""
    known = find_method(algo).spec.model_fields
    small = {key: value for key, value in TINY.items() if key in known}
    return plan_for(
        data, {"dataset": "made up", "algo": algo, "device": "cpu", **small, **choices}
    ).spec


def learner_on(data, **choices):
    spec = plan_for(data, {"dataset": "made up", "device": "cpu", **choices}).spec
    return build_learner(spec, data, "float32" if spec.precision == "auto" else spec.precision)
