"""Spreading an update over streams, on made-up streams that run in any order that CUDA allows."""

import random
from collections import deque
from contextlib import contextmanager

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from rdt.spec.methods import BUILT_IN
from rdt.streams import spread
from rdt.training import build_learner
from tests.logs import made_up_log, tiny_spec


class Stream:
    def __init__(self):
        self.queue = deque()  # an event is a list, empty until it has happened

    def record_event(self):
        event = []
        self.queue.append(("record", event))
        return event

    def wait_event(self, event):
        self.queue.append(("wait", event))

    def wait_stream(self, stream):
        self.wait_event(stream.record_event())

    def is_ready(self):
        return bool(self.queue) and self.queue[0] != ("wait", [])


class Card(TorchDispatchMode):
    """Notes each operation on its stream. `replay` runs them again, into the same memory."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.home, *self.others = self.streams = [Stream() for _ in range(5)]
        self.current, self.made = self.home, []
        monkeypatch.setattr(torch.cuda, "stream", self.on)

    @contextmanager
    def on(self, stream):
        self.current = stream
        yield
        self.current = self.home

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, draws = kwargs or {}, torch.get_rng_state()
        outputs = operation(*args, **kwargs)
        inputs = {each.untyped_storage().data_ptr() for each in tensors((args, kwargs))}
        new = [each.untyped_storage().data_ptr() not in inputs for each in tensors(outputs)]
        self.made += [each for each, is_new in zip(tensors(outputs), new, strict=True) if is_new]
        # In-place views, such as squeeze_, will change the shapes of the tensors themselves.
        given, kept = tree_map(frozen, ((args, kwargs), outputs))

        def again():
            torch.set_rng_state(draws)  # as in a graph, where each draw has its own offset
            results = tensors(operation(*given[0], **given[1]))
            for output, result, is_new in zip(tensors(kept), results, new, strict=True):
                if is_new:
                    output.copy_(result)

        if torch.Tag.inplace_view not in operation.tags:
            self.current.queue.append(("call", again))
        return outputs

    @torch.no_grad()
    def replay(self, seed):
        """Each stream in turn, picked at random, runs as far ahead as it may."""
        for tensor in self.made:
            tensor.zero_()
        order = random.Random(seed)
        while ready := [stream for stream in self.streams if stream.is_ready()]:
            stream = order.choice(ready)
            while stream.is_ready():
                kind, entry = stream.queue.popleft()
                if kind == "call":
                    entry()
                elif kind == "record":
                    entry.append("done")
        assert not any(stream.queue for stream in self.streams)


def tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def frozen(value):
    return value.detach() if isinstance(value, torch.Tensor) else value


def replayed_state(algo, discrete, seed, monkeypatch):
    """The learner's state after an update, and after its replay from the same start."""
    log = made_up_log(discrete=discrete)
    learner = build_learner(tiny_spec(log, algo, steps=100), log, "float32")
    phase = learner.phase(100)
    learner.update(phase)

    def state():
        return {name: value.clone() for name, value in learner.state_dict().items()}

    before, card = state(), Card(monkeypatch)
    with card:
        spread(lambda: learner.update(phase), card.home, card.others)
    expected = state()
    assert all(len(stream.queue) > 2 for stream in card.others)
    learner.load_state_dict(before)
    card.replay(seed)
    return state(), expected


@pytest.mark.parametrize(
    ("algo", "discrete"),
    [(name, False) for name in BUILT_IN] + [(n, True) for n in BUILT_IN if BUILT_IN[n].discrete],
)
def test_any_order_that_the_streams_allow_gives_the_same_bits(algo, discrete, monkeypatch):
    for seed in range(2):
        found, expected = replayed_state(algo, discrete, seed, monkeypatch)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_streams_that_do_not_wait_are_caught(monkeypatch):
    monkeypatch.setattr(Stream, "wait_event", lambda stream, event: None)
    found, expected = replayed_state("bc", False, 0, monkeypatch)
    assert not torch.equal(found["optimiser.weights"], expected["optimiser.weights"])


def test_a_write_waits_for_earlier_readers_and_unrelated_work_does_not(monkeypatch):
    for seed in range(10):
        card, source, other, copies = Card(monkeypatch), torch.ones(2), torch.ones(2), []

        def work(source=source, other=other, copies=copies):
            copies += [source + 1, source + 2, other + 3]
            source[:1].mul_(5)

        with card:
            spread(work, card.home, card.others)
        calling = [any(kind == "call" for kind, _ in stream.queue) for stream in card.others]
        assert sum(calling) == 3
        source.fill_(1)
        card.replay(seed)
        assert [each.tolist() for each in (*copies, source)] == [[2, 2], [3, 3], [4, 4], [5, 1]]
