"""More and better episodes from a log's own: hindsight goals, shortest paths and symmetries.

Each step made here is a logged step, with its logged view and action, or its image under a
declared symmetry. Flipped cells and wrong actions are passed on, for the method to deal with.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from rdt.datasets import Trajectories
from rdt.randomness import stream
from rdt.spec import Element, RunSpec
from rdt.spec.four_rooms import FourRoomsSpec
from rdt.tasks.four_rooms.paths import AT_GOAL, Place, Step, shortest_paths, steps_of
from rdt.tasks.four_rooms.views import AHEAD, CENTRE, GOAL, OPPOSITE_TURNS, SHAPE, SIZE

ROW_BUDGET = 40_000  # past about this many steps, each episode gets only some hindsight goals

# A step of a new episode, before its view is fetched.
PIECE = np.dtype(
    [
        ("row", np.int64),
        ("backwards", np.bool_),
        ("new_goal", np.bool_),
        ("goal", np.int64, 2),  # (x, y) in the view
        ("arrives", np.bool_),
    ]
)


class Relabelled(NamedTuple):
    data: Trajectories
    # For each of its steps, the given row whose element it stands for, or -1. A row is copied
    # many times, and its first unchanged copy stands for it. Empty if the rows are as given.
    origins: dict[Element, NDArray[np.int64]]


def relabel(given: Trajectories, spec: RunSpec) -> Relabelled:
    """The data that the learner is to see."""
    if not isinstance(spec, FourRoomsSpec):
        return Relabelled(given, {})
    copies = spec.hindsight or spec.stitch or spec.mirror
    if (copies or spec.align_view or spec.encoder == "convolution") and not given.binary:
        # Cells are declared binary. Others would be standardised one by one, and so unalike.
        given = replace(given, observations=(given.observations > 0.5).astype(np.float32))
    if not copies:
        return Relabelled(given, {})

    rng = stream(spec.seed, "hindsight goals")
    routes = [route for each in range(given.episodes) for route in _routes(given, each, spec, rng)]
    pieces = np.concatenate(routes)
    data = _assemble(given, pieces, np.array([len(route) for route in routes]))
    as_logged = ~pieces["backwards"] & ~pieces["new_goal"]
    unchanged: dict[Element, NDArray[np.bool_]] = {
        "state": as_logged,
        "action": ~pieces["backwards"],
        "reward": as_logged,
    }
    if spec.mirror:
        data = _with_mirror_images(data)
    origins = {element: np.full(data.steps, -1) for element in unchanged}
    for element, eligible in unchanged.items():
        rows, firsts = np.unique(pieces["row"][eligible], return_index=True)
        origins[element][np.flatnonzero(eligible)[firsts]] = rows
    return Relabelled(data, origins)


def _routes(
    given: Trajectories, episode: int, spec: FourRoomsSpec, rng: Generator
) -> Iterator[NDArray[np.void]]:
    """The new episodes that are made of one logged episode; those to its own goal first."""
    first, stop = given.starts[episode : episode + 2]
    views, terminated = given.observations[first:stop], bool(given.terminated[episode])
    if given.final_observations is not None:
        views = np.vstack([views, given.final_observations[episode] > 0.5])
    unseen_arrival = terminated and given.final_observations is None
    steps = steps_of(views.reshape(-1, *SHAPE), unseen_arrival, spec.stitch, spec.reverse)
    visited = {node.place for step in steps for node in (step.start, step.end)}

    own = list(shortest_paths(steps, AT_GOAL)) if spec.stitch else []
    yield from (_pieces(first, path, AT_GOAL) for path in own)
    goals = sorted(visited - {AT_GOAL}) if spec.hindsight else []
    budget, made = max(ROW_BUDGET // given.episodes, stop - first), 0
    in_hindsight = []
    for index in rng.permutation(len(goals)):
        if made < budget:
            paths = list(shortest_paths(steps, goals[index]))
            in_hindsight += [_pieces(first, path, goals[index]) for path in paths]
            made += sum(map(len, paths))
    # Stitching replaces an episode, unless it finds nothing to put in its place.
    if not (spec.stitch and (own or in_hindsight)):
        whole = np.zeros(stop - first, PIECE)
        whole["row"], whole["arrives"][-1] = np.arange(first, stop), terminated
        yield whole
    yield from in_hindsight


def _pieces(first_row: int, path: list[Step], goal: Place) -> NDArray[np.void]:
    pieces = np.zeros(len(path), PIECE)
    pieces["row"] = [first_row + step.time for step in path]
    pieces["backwards"] = [step.backwards for step in path]
    pieces["new_goal"] = goal != AT_GOAL
    pieces["goal"] = (CENTRE + np.subtract(goal, [step.start.place for step in path])) % SIZE
    pieces["arrives"][-1] = True
    return pieces


def _assemble(
    given: Trajectories, pieces: NDArray[np.void], lengths: NDArray[np.int64]
) -> Trajectories:
    rows, backwards, new_goal = pieces["row"], pieces["backwards"], pieces["new_goal"]
    views, actions = given.observations[rows].reshape(-1, *SHAPE), given.actions[rows]

    # Retraced, a step begins where it ended, facing the other way, and a turn is undone.
    views[backwards] = given.successors()[0][rows[backwards]].reshape(-1, *SHAPE) > 0.5
    views[backwards, AHEAD] = views[backwards, AHEAD, ::-1, ::-1]
    actions[backwards] = OPPOSITE_TURNS[actions[backwards]]

    x, y = pieces["goal"][new_goal].T
    views[new_goal, GOAL] = 0
    views[new_goal, GOAL, y, x] = 1
    rewards = np.where(backwards | new_goal, pieces["arrives"], given.rewards[rows])
    return replace(
        given,
        observations=views.reshape(len(rows), -1),
        actions=actions,
        rewards=rewards.astype(np.float32),
        starts=np.concatenate([[0], lengths.cumsum()]),
        terminated=pieces["arrives"][lengths.cumsum() - 1],
        final_observations=None,
    )


def _with_mirror_images(data: Trajectories) -> Trajectories:
    images = data.observations.reshape(-1, *SHAPE)[..., ::-1].reshape(data.steps, -1)
    return replace(
        data,
        observations=np.concatenate([data.observations, images]),
        actions=np.concatenate([data.actions, OPPOSITE_TURNS[data.actions]]),
        rewards=np.tile(data.rewards, 2),
        starts=np.concatenate([data.starts, data.steps + data.starts[1:]]),
        terminated=np.tile(data.terminated, 2),
    )
