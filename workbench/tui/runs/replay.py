"""A Four Rooms run: success by split, and any task replayed beside its shortest path."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from rdt.events import Episode
from workbench.store import Run, Store
from workbench.tui.widgets.table import Column, Table
from workbench.tui.widgets.text import dotted, muted, plain

if TYPE_CHECKING:
    from rdt.tasks.four_rooms.results import Replay

Pose = tuple[int, ...]  # x, y, direction
HEADS, TRAILS = "▶▼◀▲", "→↓←↑"
STEP_SECONDS = 0.2
ROOM_FOR_LARGE_CELLS = (115, 21)


class Attempt(NamedTuple):
    split: str
    number: int
    episode: Episode

    def paths(self) -> Replay:
        from rdt.tasks.four_rooms.results import replay

        return replay(self.episode.details)


class Attempts(NamedTuple):
    success: dict[str, float]  # by split
    gap: float | None
    tasks: list[Attempt]


def read_attempts(store: Store, run: Run) -> Attempts:
    """Those of the run's latest evaluation."""
    from rdt.tasks.four_rooms.results import generalisation_gap  # the first frame needs no numpy

    evaluations = store.evaluations([run.id], latest=True)
    success = {one.split: one.success_rate for one in evaluations if one.success_rate is not None}
    return Attempts(
        success,
        generalisation_gap(success),
        [
            Attempt(evaluation.split, number, episode)
            for evaluation in evaluations
            for number, episode in enumerate(store.episodes(evaluation.id))
            if episode.details
        ],
    )


class ReplayView(Vertical):
    BINDING_GROUP_TITLE = "Replay"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "play", "Play", tooltip="Play from the start", priority=True),
        Binding("right", "step(1)", "Step forward", show=False, priority=True),
        Binding("left", "step(-1)", "Step back", show=False, priority=True),
        Binding("n", "next_failure", "Next failure", tooltip="Go to the next unsolved task"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.summary = Static()
        self.table: Table[Attempt] = Table()
        self.grids = Static(id="grids")
        self._step: int | None = None  # None shows the whole of both paths

    def compose(self) -> ComposeResult:
        yield self.summary
        yield Horizontal(self.table, self.grids)

    def on_mount(self) -> None:
        self._player = self.set_interval(STEP_SECONDS, self._advance, pause=True)

    def show(self, attempts: Attempts) -> None:
        parts = [muted(f"{split} ") + f"{rate:.0%}" for split, rate in attempts.success.items()]
        if attempts.gap is not None:
            parts.append(muted("generalisation gap ") + f"{100 * attempts.gap:.0f} points")
        self.summary.update(dotted(*parts) or muted("Replays appear after the first evaluation."))
        columns: list[Column[Attempt]] = [
            Column("split", lambda task: task.split, 16),
            Column("task", lambda task: str(task.number), right=True),
            Column("steps", _steps, 6, right=True),
            Column("best", lambda task: muted(task.episode.details["optimal"]), right=True),
        ]
        self.table.show(attempts.tasks, columns)
        self._draw()

    def on_table_moved(self, event: Table.Moved) -> None:
        event.stop()
        self._player.pause()
        self._step = None
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    def _last_step(self) -> int:
        return self.table.current.episode.length if self.table.current else 0

    def _advance(self) -> None:
        if self._step is None or self._step >= self._last_step():
            self._player.pause()
        else:
            self._step += 1
            self._draw()

    def action_play(self) -> None:
        self._step = 0
        self._player.resume()
        self._draw()

    def action_step(self, by: int) -> None:
        self._player.pause()
        last = self._last_step()
        self._step = ((last if self._step is None else self._step) + by) % (last + 1)
        self._draw()

    def action_next_failure(self) -> None:
        failed = [row for row, task in enumerate(self.table.rows) if not task.episode.success]
        if failed:
            self.table.move_to(next((row for row in failed if row > self.table.cursor), failed[0]))
        else:
            self.notify("It solved every task.")

    def _draw(self) -> None:
        if not (task := self.table.current):
            self.grids.update("")
            return
        paths = task.paths()
        large = all(
            have >= need for have, need in zip(self.size, ROOM_FOR_LARGE_CELLS, strict=True)
        )
        colour = "$primary" if task.episode.success else "$error"
        ours = _grid(paths, "policy", paths.policy, self._step, colour, 1 + large)
        best = _grid(paths, "shortest", paths.shortest, self._step, "$success", 1 + large)
        self.grids.update(Content("\n").join(a + "  " + b for a, b in zip(ours, best, strict=True)))


def _steps(task: Attempt) -> Content:
    if not task.episode.success:
        return plain("failed", "$error")
    optimal = task.episode.length == task.episode.details["optimal"]
    return plain(task.episode.length, "$success" if optimal else "$warning")


def _grid(
    paths: Replay, title: str, poses: Sequence[Pose], step: int | None, colour: str, scale: int
) -> list[Content]:
    """The maze after `step` of `poses`, with cells 2 × `scale` wide and `scale` high."""
    walked = poses if step is None else poses[: step + 1]
    marks: dict[Pose, tuple[str, str]] = {tuple(paths.goal): ("★", "bold $accent")}
    marks |= {(x, y): (TRAILS[turned], colour) for (x, y, _), (*_, turned) in pairwise(walked)}
    marks[walked[-1][:2]] = HEADS[walked[-1][2]], f"bold {colour}"

    def cell(x: int, y: int, line: int) -> Content:
        mark, style = marks.get((x, y), (" ", "")) if line == 0 else (" ", "")
        ground = "$rule" if paths.walls[y][x] else "$surface"
        if (x, y) in (tuple(paths.goal), poses[0][:2]):
            ground = "$cursor" if (x, y) == poses[0][:2] else "$accent 35%"
        return plain(mark.center(2 * scale), f"{style} on {ground}")

    size = len(paths.walls)
    heading = plain(title, f"bold {colour}") + muted(f" {len(walked) - 1} of {len(poses) - 1}")
    return [heading.truncate(2 * scale * size, pad=True)] + [
        Content().join(cell(x, y, line) for x in range(size))
        for y in range(size)
        for line in range(scale)
    ]
