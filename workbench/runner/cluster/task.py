"""A run as a Ray task, on any node."""

import os
import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import redirect_stderr, redirect_stdout
from contextvars import copy_context
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from rdt.corruption.shelf import lent_shelf
from rdt.datasets import Trajectories
from rdt.errors import InputError
from rdt.planning import plan_for
from workbench.runner.attempt import Ending, ending_of, train
from workbench.runner.cluster.folders import Mirror
from workbench.runner.cluster.link import Link
from workbench.runner.cluster.messages import Begin, Message
from workbench.runner.cluster.post import Ticket
from workbench.runner.devices import torch_has_cuda
from workbench.runner.recorder import Recorder
from workbench.store import Run

RUN_FOLDER = "<the run's folder>"  # in a reason, for the dispatcher to fill in


# Ray's own retries would begin the run again. The dispatcher's go on from its checkpoint.
@ray.remote(max_retries=0)
def on_cpu(post: Any, ticket: Ticket, source: Trajectories) -> Ending | None:
    return _in_ray(post, ticket, source, "cpu")


# Only by ending does a process give back all of its GPU memory.
@ray.remote(max_retries=0, max_calls=1)
def on_gpu(post: Any, ticket: Ticket, source: Trajectories) -> Ending | None:
    return _in_ray(post, ticket, source, "cuda" if torch_has_cuda() else "cpu")


def _in_ray(post: Any, ticket: Ticket, source: Trajectories, device: str) -> Ending | None:
    def send(message: Message) -> Future[Any]:
        return post.ask.remote(ticket, message).future()

    # Beside Ray's own files, so that `ray start --temp-dir` moves both.
    with TemporaryDirectory(prefix="run-", dir=ray.get_runtime_context().get_temp_dir()) as scratch:
        return carry_out(send, source, device, Path(scratch))


def carry_out(
    send: Callable[[Message], Future[Any]], source: Trajectories, device: str, scratch: Path
) -> Ending | None:
    """None if the run is no longer wanted here."""
    if not (start := send(Begin(socket.gethostname(), os.getpid(), device)).result()):
        return None
    run, files = start
    folder = scratch / "run"
    link = Link(send, Mirror(folder, files))
    recorder = Recorder(link.report, link.stop_requested)

    def work() -> bool:
        lent_shelf.set(link)
        _require_the_same_work(run, source)
        # A copy, since the original is read-only memory that the node's tasks share.
        return train(run, folder, _device_for(run, device), recorder, deepcopy(source))

    with (
        redirect_stdout(link.log),
        redirect_stderr(link.log),
        threadpool_limits(run.spec["threads"], "blas"),
    ):
        status, reason = copy_context().run(ending_of, work)
    link.report(recorder.pending)
    link.settle()
    return Ending(status, reason and reason.replace(str(folder), RUN_FOLDER))


def _device_for(run: Run, given: str) -> str:
    """A run that insists on a GPU must fail without one, and say why."""
    return "cuda" if run.spec["device"].startswith("cuda") else given


def _require_the_same_work(run: Run, source: Trajectories) -> None:
    """Or the results would be filed under an identity that is not theirs."""
    if plan_for(source, run.spec).identity != run.identity:
        raise InputError(
            f"The node {socket.gethostname()} has another revision of {run.algo}, or other "
            "simulators, than this run was queued with. Install the same packages on every node."
        )
