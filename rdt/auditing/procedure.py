"""The audit: rounds of predicting each value from its surroundings, and weighing the surprise."""

import numpy as np
from threadpoolctl import threadpool_limits

from rdt.auditing.actions import ContinuousActions, DiscreteActions
from rdt.auditing.findings import Findings, patch
from rdt.auditing.grids import BinaryStates, is_binary
from rdt.auditing.log import ROUNDS, Conclusion, Log
from rdt.auditing.rewards import Rewards
from rdt.auditing.states import ContinuousStates
from rdt.datasets import Trajectories
from rdt.datasets.trajectories import unusable
from rdt.errors import InputError
from rdt.events import Listener, Stage, ignore
from rdt.spec import Element

MOST_COLUMNS = 1024
MOST_CHOICES = 256


def audit(data: Trajectories, listener: Listener = ignore) -> Findings:
    """Scores, flags and repairs every step's state, action and reward. `data` is not changed.

    On one machine, the same data always gives the same bits.
    """
    require_auditable(data)
    with threadpool_limits(1):  # the products are small, and threads would reorder their sums
        found = _examine(Log(data), listener)

    scores, cells, repairs = {}, {}, {}
    for element, conclusion in found.items():
        scores[element] = conclusion.scores[: data.steps]
        cells[element] = conclusion.cells[: data.steps]
        repairs[element] = conclusion.repairs[: cells[element].sum()]
    finals = data.final_observations
    if finals is not None:  # they are no step's state, so only what cannot be used is replaced
        mended = finals.copy()
        mended[found["state"].cells[data.steps :]] = found["state"].repairs[len(repairs["state"]) :]
        finals = np.where(unusable(finals), mended, finals)
    return Findings(data, patch(data, cells, repairs, finals), scores, cells)


def require_auditable(data: Trajectories) -> None:
    space = data.action_space
    columns = data.observations.shape[1] + data.actions[0].size
    if columns > MOST_COLUMNS or getattr(space, "count", 0) > MOST_CHOICES:
        raise InputError(
            f"{data.name} is too wide to audit: it has {columns:,} columns, and its actions are "
            f"{space}. The limits are {MOST_COLUMNS:,} columns and {MOST_CHOICES} discrete "
            "actions. Reduce it, or train without the audit: --set audit=false."
        )


def _examine(log: Log, listener: Listener) -> dict[Element, Conclusion]:
    states = BinaryStates(log) if is_binary(log.observations) else ContinuousStates(log)
    actions = DiscreteActions(log) if log.data.discrete else ContinuousActions(log)
    for number in range(ROUNDS):
        listener(Stage("auditing", number, ROUNDS + 1))
        states.examine(number, actions)
        actions.examine(number, states)
    # Rewards are evidence for nothing else, so they can wait for the repaired rest.
    listener(Stage("auditing", ROUNDS, ROUNDS + 1))
    rewards = Rewards(log)
    for number in range(ROUNDS):
        rewards.examine(number, states, actions)
    return {"state": states.conclude(), "action": actions.conclude(), "reward": rewards.conclude()}
