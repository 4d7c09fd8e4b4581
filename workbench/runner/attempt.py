"""One attempt at a run: the work that a local worker and a Ray task have in common."""

import gc
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rdt.errors import InputError, TrainingDiverged
from rdt.events import Event
from workbench.runner.failures import explain_error
from workbench.runner.logs import Narrator, log
from workbench.runner.recorder import Recorder, StoppedEarly
from workbench.store import Run, Status

if TYPE_CHECKING:
    from rdt.datasets import Trajectories


class Ending(NamedTuple):
    status: Status
    reason: str | None = None

    def __str__(self) -> str:
        return f"{self.status.capitalize()}. {self.reason or ''}".strip()


def ending_of(work: Callable[[], bool]) -> Ending:
    """How `work` ends. It returns whether the run finished, or raises."""
    try:
        return Ending("finished" if work() else "stopped")
    except StoppedEarly:
        return Ending("stopped")
    except Exception as error:
        if not isinstance(error, InputError | TrainingDiverged):
            log(traceback.format_exc().rstrip())
        return Ending("failed", explain_error(error))


def train(
    run: Run, folder: Path, device: str, recorder: Recorder, source: Trajectories | None = None
) -> bool:
    """Whether the run reached its end. Without `source`, it reads its dataset itself."""
    # Importing torch makes a great many objects and no garbage, so collecting only slows it.
    first = "torch" not in sys.modules
    gc.disable()
    from rdt import training
    from rdt.spec import load_spec

    if first:  # later, it would keep an earlier run's garbage for ever
        gc.freeze()
    gc.enable()

    narrator = Narrator(run.steps)

    def listener(event: Event) -> None:
        narrator(event)
        recorder(event)

    finished = training.run(
        load_spec(run.spec),
        source=source,
        folder=folder,
        listener=listener,
        should_stop=recorder.should_stop,
        dataset_hash=run.dataset_hash,
        device=device,
    ).finished
    recorder.flush()
    return finished
