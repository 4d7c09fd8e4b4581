"""The two kinds of random noise, for training data and test-time observations alike."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

FLIP_CHANCE = 0.05  # of each binary cell, at ε = 1


def uniform_noise(
    shape: tuple[int, ...], radius: float | NDArray[np.float32], rng: Generator
) -> NDArray[np.float32]:
    """Uniform within ±radius, which may differ by column."""
    noise = rng.random(shape, np.float32)
    noise -= 0.5
    noise *= 2 * radius
    return noise


def flip_cells(cells: NDArray[np.float32], scale: float, rng: Generator) -> NDArray[np.float32]:
    flipped = rng.random(cells.shape, np.float32) < FLIP_CHANCE * scale
    return np.abs(cells - flipped)
