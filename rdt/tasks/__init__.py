"""Where a policy is evaluated, and how it is scored. Simulators are imported only when used."""

from rdt.tasks.fitting import find_task, fit_to_task
from rdt.tasks.known import KNOWN, Task
from rdt.tasks.registry import simulator_missing

__all__ = ["KNOWN", "Task", "find_task", "fit_to_task", "simulator_missing"]
