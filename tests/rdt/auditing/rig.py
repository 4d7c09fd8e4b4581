"""A log with known physics: three damped pendulums, pushed by a noisy controller."""

import numpy as np

from rdt.corruption import corrupt
from rdt.datasets import Continuous, Discrete, Trajectories
from rdt.spec import RunSpec


def pendulums(episodes=20, length=80, discrete=False, finals=False, seed=0):
    random = np.random.default_rng(seed)
    angles, speeds = random.normal(0, 0.5, (2, episodes, 3))
    states, actions = [np.hstack([angles, speeds])], []
    for _ in range(length):
        if discrete:
            actions.append(random.integers(3, size=episodes))
            pushes = np.eye(3)[actions[-1]] - 1 / 3
        else:
            pushes = np.tanh(-0.3 * speeds + random.normal(0, 0.7, speeds.shape))
            actions.append(pushes)
        speeds = speeds + 0.1 * (2 * pushes - 3 * np.sin(angles) - 0.2 * speeds)
        speeds += random.normal(0, 0.005, speeds.shape)
        angles = angles + 0.1 * speeds
        states.append(np.hstack([angles, speeds]))
    path = np.stack(states, 1)
    following = path[:, 1:].reshape(-1, 6)
    return Trajectories.from_arrays(
        path[:, :-1].reshape(-1, 6),
        np.concatenate(np.stack(actions, 1)),
        2 + np.sin(following[:, 0]) - 0.3 * following[:, 4],
        timeouts=np.arange(1, episodes * length + 1) % length == 0,
        next_observations=following if finals else None,
        action_space=Discrete(3) if discrete else Continuous.within(1.0, 3),
    )


def corrupted(data, attack, rate=0.3, **settings):
    return corrupt(data, RunSpec(dataset="made up", corrupt=attack, rate=rate, **settings))


def f1(flags, truth):
    return 2 * np.sum(flags & truth) / (flags.sum() + truth.sum())


def error_left(findings, clean, element):
    before, after = (
        np.sum((np.nan_to_num(data.values(element)) - clean.values(element)) ** 2)
        for data in (findings.given, findings.repaired)
    )
    return after / before
