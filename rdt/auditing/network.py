"""A small perceptron with Adam. In NumPy it trains quicker than torch can be imported."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # of float32
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

WIDTH = 128
BATCH = 256
PEAK_RATE = 6e-3
WEIGHT_DECAY = 1.5  # strong: a log has few rows for so many weights
WARM_UP = 30


class Network:
    """Starts as the zero function. The rate falls to nothing over `updates`, however split."""

    def __init__(self, inputs: int, outputs: int, updates: int, rng: np.random.Generator) -> None:
        self.updates, self.done, self.rng = updates, 0, rng
        shapes = [(a + 1, b) for a, b in pairwise([inputs, WIDTH, WIDTH, outputs])]  # with biases
        ends = np.cumsum([a * b for a, b in shapes])
        self.weights, self.gradient, self.mean, self.square = np.zeros((4, ends[-1]), np.float32)
        self.layers, self.layer_gradients = (
            [part.reshape(shape) for part, shape in zip(np.split(flat, ends), shapes, strict=False)]
            for flat in (self.weights, self.gradient)
        )
        for layer in self.layers[:-1]:
            layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)

    def __call__(self, inputs: Floats) -> Floats:
        return self._activations(inputs)[-1]

    def train(
        self, inputs: Floats, rows: Rows, slope: Callable[[Floats, Rows], Floats], updates: int
    ) -> None:
        """Learn from those `rows`. `slope` is the loss's gradient at a batch's outputs."""
        for batch in self.rng.choice(rows, (updates, BATCH)):
            *activations, outputs = self._activations(inputs[batch])
            upstream = slope(outputs, batch) / BATCH
            for depth in reversed(range(len(self.layers))):
                np.matmul(activations[depth].T, upstream, out=self.layer_gradients[depth][:-1])
                upstream.sum(axis=0, out=self.layer_gradients[depth][-1])
                if depth:
                    upstream = upstream @ self.layers[depth][:-1].T
                    upstream *= activations[depth] > 0
            self._descend()

    def _activations(self, inputs: Floats) -> list[Floats]:
        activations = [inputs]
        for layer in self.layers:
            outputs = activations[-1] @ layer[:-1]
            outputs += layer[-1]
            if layer is not self.layers[-1]:
                np.maximum(outputs, 0, out=outputs)
            activations.append(outputs)
        return activations

    def _descend(self) -> None:
        rate = PEAK_RATE * min((self.done + 1) / WARM_UP, 1) * (1 - self.done / self.updates)
        self.done += 1
        self.gradient += 1e-12  # else a dead unit's moments decay into slow, subnormal numbers
        self.mean += 0.1 * (self.gradient - self.mean)
        self.square += max(0.02, 1 / self.done) * (self.gradient**2 - self.square)
        self.weights *= 1 - rate * WEIGHT_DECAY
        self.weights -= rate * self.mean / (np.sqrt(self.square) + 1e-8)
