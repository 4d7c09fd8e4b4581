"""The queue: studies, the scheduler, workers, devices and Ray.

Exports load on first use, since the scheduler and each worker import this package too.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.runner.control import delete, export_policy, resume, stop, wait
    from workbench.runner.destinations import Destination
    from workbench.runner.devices import device_choices
    from workbench.runner.estimates import Estimate, estimate
    from workbench.runner.grids import Planned, Point, expand, plan_study
    from workbench.runner.liveness import tend
    from workbench.runner.logs import log_path, log_tail, read_log
    from workbench.runner.slots import Load, device_loads, set_slots
    from workbench.runner.studies import (
        Study,
        built_in_studies,
        command_line,
        override,
        read_study,
        split_values,
        study_text,
        write_study,
    )
    from workbench.runner.submission import Submission, existing_runs, submit, sweep

_EXPORTS = {
    "control": ("delete", "export_policy", "resume", "stop", "wait"),
    "destinations": ("Destination",),
    "devices": ("device_choices",),
    "estimates": ("Estimate", "estimate"),
    "grids": ("Planned", "Point", "expand", "plan_study"),
    "liveness": ("tend",),
    "logs": ("log_path", "log_tail", "read_log"),
    "slots": ("Load", "device_loads", "set_slots"),
    "studies": (
        "Study",
        "built_in_studies",
        "command_line",
        "override",
        "read_study",
        "split_values",
        "study_text",
        "write_study",
    ),
    "submission": ("Submission", "existing_runs", "submit", "sweep"),
}

__all__ = [
    "Destination",
    "Estimate",
    "Load",
    "Planned",
    "Point",
    "Study",
    "Submission",
    "built_in_studies",
    "command_line",
    "delete",
    "device_choices",
    "device_loads",
    "estimate",
    "existing_runs",
    "expand",
    "export_policy",
    "log_path",
    "log_tail",
    "override",
    "plan_study",
    "read_log",
    "read_study",
    "resume",
    "set_slots",
    "split_values",
    "stop",
    "study_text",
    "submit",
    "sweep",
    "tend",
    "wait",
    "write_study",
]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"workbench.runner.{module}"), name)
    raise AttributeError(f"module 'workbench.runner' has no attribute {name!r}")
