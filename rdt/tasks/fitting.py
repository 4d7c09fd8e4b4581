"""Matching a dataset with the task that it is evaluated in."""

import math
from contextlib import closing
from dataclasses import replace

from rdt.datasets.arrays import declare_actions
from rdt.datasets.spaces import (
    ActionSpace,
    Continuous,
    Discrete,
    ObservationLayout,
    space_from_gymnasium,
)
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError
from rdt.tasks.known import Task, known_task
from rdt.tasks.registry import make_env, simulator_missing


def find_task(data: Trajectories, env: str | None = None) -> Task | None:
    """The task for `env`; by default the dataset's own. "none" asks for no environment."""
    env_id = env or data.env_id
    if env_id is None or env_id.lower() == "none":
        return None
    task = known_task(env_id) or Task(env_id, "unknown", env_id)
    if data.env_id not in (env_id, task.env_id):
        # What the user names must exist. What a file names may be a simulator that is elsewhere.
        if not task.standard and (reason := simulator_missing(task)):
            raise InputError(f"{reason} Name another environment, or 'none'.")
        return task
    low, high = data.extras.get("reference_returns") or (0, 0)
    return replace(
        task,
        reference_returns=(low, high)
        if -math.inf < low < high < math.inf
        else task.reference_returns,
        episode_limit=data.extras.get("episode_limit") or task.episode_limit,
        settings=data.extras.get("env_settings", {}),
        wrappers=data.extras.get("env_wrappers", []),
    )


def fit_to_task(data: Trajectories, task: Task | None) -> Trajectories:
    """`data` with the task's action space. Refuses spaces that do not fit."""
    if task is None:
        return data
    try:
        space = _check_observations(data.layout, task)
        return data if space is None else _fit_actions(data, space)
    except InputError as error:
        raise InputError(
            f"{data.name} does not fit {task.env_id}. {error} Name the right environment with "
            "--env, or train without one: --env none."
        ) from None


def _check_observations(layout: ObservationLayout, task: Task) -> ActionSpace | None:
    """Returns the task's action space, where that can be known."""
    if task.standard and task.observation_size and not layout.nested:
        offered = ObservationLayout((((), (task.observation_size,)),))
        space = task.action_space
    elif simulator_missing(task):
        return task.action_space
    else:
        with closing(make_env(task)) as env:
            offered = ObservationLayout.of(env.reset(seed=0)[0])
            space = space_from_gymnasium(env.action_space)
    if layout.nested and offered.parts and offered.nested:
        fits = set(layout.parts) <= set(offered.parts)
    else:
        fits = layout.size == offered.size
    if not fits:
        raise InputError(f"Its observations are {layout}, and the environment's are {offered}.")
    return space


def _fit_actions(data: Trajectories, space: ActionSpace) -> Trajectories:
    own = data.action_space
    mismatch = InputError(f"Its actions are {own}, and the environment's are {space}.")
    if data.space_declared and type(own) is not type(space):
        raise mismatch
    if data.space_declared and isinstance(own, Continuous) and isinstance(space, Continuous):
        if len(own.low) != len(space.low):
            raise mismatch
        # The policy may do only what both allow. That also fills in bounds that were left open.
        space = Continuous(
            tuple(map(max, own.low, space.low, strict=True)),
            tuple(map(min, own.high, space.high, strict=True)),
        )
    fitted = declare_actions(data, space)
    if isinstance(space, Discrete) and (outside := fitted.outside_bounds()).any():
        row = int(outside.argmax())
        raise InputError(
            f"The action is {fitted.actions[row]} in {data.place(row)}, and the environment's "
            f"are {space}."
        )
    return fitted
