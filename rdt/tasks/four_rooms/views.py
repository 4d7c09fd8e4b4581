"""What an observation means. This, and nothing of the rules, is what a learner may be told.

A view is four binary planes, indexed [plane, y, x], rolled to put the agent at the centre.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SIZE = 9
CENTRE = SIZE // 2
AGENT, AHEAD, WALLS, GOAL = range(4)
SHAPE = (4, SIZE, SIZE)
HEADINGS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])  # (x, y) of east, south, west, north
OPPOSITE_TURNS = np.array([1, 0, 2])  # each action, seen in a mirror or played backwards


def centred(planes: NDArray[Any], cells: NDArray[np.int64]) -> NDArray[Any]:
    """Planes (n, 9, 9), each rolled to bring its cell (x, y) to the centre."""
    columns, rows = (cells.T[:, :, None] + np.arange(SIZE) - CENTRE) % SIZE
    return planes[np.arange(len(planes))[:, None, None], rows[:, :, None], columns[:, None]]


def heading_scores(views: Any) -> Any:
    """(..., 4): 1 at the heading that views (..., 4, 9, 9) mark, in an array or a tensor."""
    x, y = CENTRE + HEADINGS.T
    return views[..., AHEAD, y, x]
