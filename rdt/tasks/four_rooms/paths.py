"""One logged episode as a graph, and the shortest paths through it.

The rules are never consulted. Where the agent stood is read from the views, and what leads to
what from the order of the log.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rdt.tasks.four_rooms.views import CENTRE, GOAL, HEADINGS, SIZE, WALLS, centred, heading_scores

Place = tuple[int, int]  # a cell (x, y), counted from the logged goal, modulo the grid's size
AT_GOAL = (0, 0)


class Node(NamedTuple):
    place: Place
    heading: Hashable  # a direction; or something unique, to keep this node apart from all others


class Step(NamedTuple):
    time: int  # of the logged step
    backwards: bool  # whether it is that step retraced, facing the other way
    start: Node
    end: Node


def steps_of(views: NDArray[np.float32], arrives: bool, merge: bool, reverse: bool) -> list[Step]:
    """The steps between successive views (T, 4, 9, 9). If `arrives`, one more enters the goal.

    With `merge`, views of the same state share a node. Without, the graph is a chain.
    """
    places, marks = locate(views), heading_scores(views)
    headings = [int(mark.argmax()) if mark.sum() == 1 else None for mark in marks]

    def nodes(half_turns: int) -> list[Node]:
        return [
            Node(place, (heading + 2 * half_turns) % len(HEADINGS))
            if merge and heading is not None
            else Node(place, (time, half_turns))
            for time, (place, heading) in enumerate(zip(places, headings, strict=True))
        ]

    ahead = nodes(0) + [Node(AT_GOAL, None)] * arrives
    steps = [Step(time, False, ahead[time], ahead[time + 1]) for time in range(len(ahead) - 1)]
    if reverse:
        back = nodes(1)
        for time in range(len(back) - 1):
            if (places[time], headings[time]) == (places[time + 1], headings[time + 1]):
                back[time + 1] = back[time]  # a step that changed nothing cannot be retraced
            else:
                steps.append(Step(time, True, back[time + 1], back[time]))
    return steps


def locate(views: NDArray[np.float32]) -> list[Place]:
    """Where the agent is in each of an episode's views.

    Walls and goal stay put, so views differ by a roll, which is the agent's displacement. The
    roll that fits best is found even among flipped cells, where equality of views would fail.
    """
    scenery = views[:, [WALLS, GOAL]].astype(np.float64)
    spectra, scene = np.fft.rfft2(scenery).conj(), scenery[0]
    for _ in range(2):  # the second time, against the mean of all the views
        fits = np.fft.irfft2((np.fft.rfft2(scene) * spectra).sum(1), (SIZE, SIZE))
        shifts = _peaks(fits)  # (T, 2): the agent's way from the centre of `scene`
        scene = np.mean([centred(plane, CENTRE - shifts) for plane in scenery.swapaxes(0, 1)], 1)
    return [(x, y) for x, y in ((CENTRE + shifts - _peaks(scene[1:])) % SIZE).tolist()]


def shortest_paths(steps: Sequence[Step], goal: Place) -> Iterator[list[Step]]:
    """Paths to `goal`. Between them they pass every node from which `steps` lead there, and
    from each they take the fewest."""
    steps_into = defaultdict(list)
    for step in steps:
        if step.start.place != goal:
            steps_into[step.end].append(step)
    onward: dict[Node, Step] = {}
    frontier = deque(node for node in steps_into if node.place == goal)
    while frontier:
        for step in steps_into[frontier.popleft()]:
            if step.start not in onward:
                onward[step.start] = step
                frontier.append(step.start)

    passed = {step.end for step in onward.values()}
    for first in onward.values():
        if first.start not in passed:
            path = [first]
            while path[-1].end in onward:
                path.append(onward[path[-1].end])
            yield path


def _peaks(planes: NDArray[Any]) -> NDArray[np.int64]:
    """The (x, y) of each plane's largest value. Rounding lets no FFT's last bit break a tie."""
    y, x = np.divmod(planes.round(6).reshape(len(planes), -1).argmax(1), SIZE)
    return np.column_stack([x, y])
