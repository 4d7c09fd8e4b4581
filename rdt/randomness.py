"""Random streams that share a run's seed, yet are independent of one another."""

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode())))
