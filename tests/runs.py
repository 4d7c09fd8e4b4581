"""Running the loop with interruptions, and comparing what runs leave behind."""

from dataclasses import dataclass

import torch

from rdt import training
from rdt.checkpoint import CHECKPOINT_FILE, load_checkpoint
from rdt.events import Evaluation, Report, Started


@dataclass
class Ending:
    state: dict
    reports: dict
    evaluations: dict


def run_in_parts(spec, data, folder, stops=()):
    """Stops after each of the steps in `stops`, resuming from the checkpoint each time."""
    reports, evaluations = {}, {}
    checks_left = 0

    def listen(event):
        nonlocal checks_left
        if isinstance(event, Started):
            checks_left = stop - event.step
        elif isinstance(event, Report):
            assert event.step not in reports
            reports[event.step] = (event.metrics, event.corrections)
        elif isinstance(event, Evaluation):
            evaluations[event.step] = event.outcomes

    def should_stop():  # asked before each update
        nonlocal checks_left
        checks_left -= 1
        return checks_left < 0

    for stop in [*stops, float("inf")]:
        checks_left = float("inf")
        result = training.run(
            spec, source=data, folder=folder, listener=listen, should_stop=should_stop
        )
        assert result.step == min(stop, spec.steps)
    assert result.finished
    return Ending(load_checkpoint(folder / CHECKPOINT_FILE)[1]["learner"], reports, evaluations)


def assert_same_run(ending, expected):
    torch.testing.assert_close(ending.state, expected.state, rtol=0, atol=0)
    assert ending.reports == expected.reports
    assert ending.evaluations == expected.evaluations
