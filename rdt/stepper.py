"""Running a learner's update, eagerly or as a CUDA graph, and averaging what it measures."""

from collections.abc import Hashable
from typing import Any

import torch

from rdt.algorithms.learner import Learner
from rdt.spec.methods import BUILT_IN


class Stepper:
    def __init__(self, learner: Learner[Any]) -> None:
        self.learner, self.device = learner, learner.data.device
        # An outside method may keep state in Python, which a graph would freeze without a word.
        built_in, chosen = learner.spec.algo in BUILT_IN, learner.spec.cuda_graph
        self.replays = self.device.type == "cuda" and (built_in if chosen is None else chosen)
        self.recording_stream = torch.cuda.Stream() if self.replays else None
        self.graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        # Metrics are summed on the device, so that only a report has to wait for it.
        self.names: list[str] = []
        self.sums = torch.zeros(0, device=self.device)
        self.count = 0

    def update(self, step: int) -> None:
        phase = self.learner.phase(step)
        if not self.replays:
            self._update(phase)
        elif phase in self.graphs:
            self.graphs[phase].replay()
        else:
            self._update_and_record(phase)
        self.count += 1

    def means(self) -> dict[str, float]:
        """Of the updates since `clear`."""
        return dict(zip(self.names, (self.sums / max(self.count, 1)).tolist(), strict=True))

    def clear(self) -> None:
        self.sums.zero_()
        self.count = 0

    def _update(self, phase: Hashable) -> None:
        metrics = self.learner.update(phase)
        if not self.names:
            self.names = list(metrics)
            self.sums = torch.zeros(len(metrics), device=self.device)
        with torch.no_grad():
            self.sums += torch.stack([metrics[name] for name in self.names])

    def _update_and_record(self, phase: Hashable) -> None:
        """Libraries must set themselves up on a stream before it is recorded. A real update does
        that, and recording runs nothing, so no update is added or lost."""
        stream = self.recording_stream
        assert stream is not None
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._update(phase)
        torch.cuda.current_stream().wait_stream(stream)
        self.graphs[phase] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graphs[phase], stream=stream, capture_error_mode="thread_local"):
            self._update(phase)
