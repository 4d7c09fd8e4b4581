"""Many runs at once on one GPU. A small update leaves most of a card idle, and processes only take
turns on it. Here each run replays its graph on a stream of its own, and the streams overlap."""

from collections import deque

import torch

from rdt.events import ignore
from rdt.training import Loop

BURST, BURSTS_AHEAD = 10, 3  # updates between looks at a lane, and how far the host may run ahead


class Lane:
    def __init__(self, urgent=False):
        self.stream = torch.cuda.Stream(priority=-urgent)
        self.loop = None

    def start(self, spec, prepared, precision, deliver):
        """`deliver(loop)` is called wherever the run would be evaluated."""
        generator = torch.cuda.default_generators[0]
        self.random = generator.clone_state()  # so that the run draws what it would draw alone
        generator.graphsafe_set_state(self.random)
        with torch.cuda.stream(self.stream):
            spec = spec.model_copy(update={"device": "cuda:0", "cuda_graph": True})
            self.loop = Loop(spec, prepared, precision, "", None, ignore, None)
        self.loop.stepper.recording_stream = self.stream  # cuBLAS keeps its scratch by stream
        self.stops = deque(
            spec.steps * (n + 1) // spec.evaluations for n in range(spec.evaluations)
        )
        self.deliver, self.queued = deliver, deque()

    def advance(self):
        """Queues more updates if there is room, without waiting for the GPU."""
        loop = self.loop
        while self.queued and self.queued[0].query():
            self.queued.popleft()
        due = loop.step == self.stops[0]
        if len(self.queued) >= (1 if due else BURSTS_AHEAD):
            return
        torch.cuda.default_generators[0].graphsafe_set_state(self.random)
        with torch.cuda.stream(self.stream):
            if due:
                self.stops.popleft()
                if not self.stops:
                    loop.stepper.graphs.clear()  # before another is recorded on this stream
                    self.loop = None
                self.deliver(loop)
                return
            for _ in range(min(BURST, self.stops[0] - loop.step)):
                loop.step += 1
                loop.stepper.update(loop.step)
            self.queued.append(self.stream.record_event())
