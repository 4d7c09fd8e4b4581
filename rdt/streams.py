"""Dealing an update's operations out to CUDA streams, so that its graph runs them side by side.

An update is some hundreds of kernels, each too small to fill a GPU. Many need not wait for the one
before: a weight's gradient holds up no other gradient, and correction needs none at all. Here an
operation waits only for those that wrote what it uses, or read what it writes. The kernels are the
same as on one stream, and so is every bit of the result.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.cuda import Event, Stream
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def spread(work: Callable[[], object], home: Stream, streams: Sequence[Stream]) -> None:
    """Runs `work` on `streams`, after what `home` holds so far and before what it is given next.

    All of the work must go through torch's operators, and these must declare what they write.
    """
    for stream in streams:
        stream.wait_stream(home)
    with _Dealer(streams):
        work()
    for stream in streams:
        home.wait_stream(stream)


class _Launch(NamedTuple):
    number: int
    stream: int
    done: Event
    clock: NDArray[np.int64]  # for each stream, the last launch sure to have ended when this has


class _Dealer(TorchDispatchMode):
    def __init__(self, streams: Sequence[Stream]) -> None:
        super().__init__()
        self.streams = streams
        self.clocks = np.zeros((len(streams), len(streams)), np.int64)  # of the latest launches
        self.writer: dict[int, _Launch] = {}  # both by the address of a storage
        self.readers: dict[int, list[_Launch]] = defaultdict(list)
        # The allocator would hand a dropped tensor's memory on while another stream still used it.
        self.held: list[Any] = []

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if operation.is_view:
            return operation(*args, **kwargs)
        formal = operation._schema.arguments
        given = dict(zip((each.name for each in formal), args, strict=False)) | kwargs
        used = _storages(given)
        written = _storages([given.get(each.name) for each in formal if each.is_write])
        needs = [self.writer[storage] for storage in used if storage in self.writer]
        needs += [launch for storage in written for launch in self.readers.pop(storage, [])]

        index = self._choose(needs)
        stream, clock = self.streams[index], self.clocks[index]
        for launch in sorted(needs, key=lambda each: -each.number):
            if clock[launch.stream] < launch.number:
                stream.wait_event(launch.done)
                np.maximum(clock, launch.clock, out=clock)
        with torch.cuda.stream(stream):
            outputs = operation(*args, **kwargs)

        self.held.append((given, outputs))
        clock[index] = len(self.held)
        launch = _Launch(len(self.held), index, stream.record_event(), clock.copy())
        for storage in used:
            self.readers[storage].append(launch)
        self.writer |= dict.fromkeys(written | (_storages(outputs) - used), launch)
        return outputs

    def _choose(self, needs: list[_Launch]) -> int:
        """A stream whose work is awaited anyway, or else the one left alone for longest."""
        last = self.clocks.diagonal()
        awaited = last * np.any([launch.clock == last for launch in needs], 0)
        return int(awaited.argmax() if awaited.any() else last.argmin())


def _storages(values: Any) -> set[int]:
    tensors = (leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor))
    return {tensor.untyped_storage().data_ptr() for tensor in tensors if tensor.numel()}
