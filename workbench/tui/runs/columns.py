"""How a run looks as a row."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from rich.cells import cell_len
from textual.content import Content

from workbench.store import STATUSES, Run
from workbench.tui.widgets.table import Column
from workbench.tui.widgets.text import MISSING, bar, duration, muted, number, plain

WIDE = 110
FIXED_WIDTH = 88  # of a wide table, but for the dataset and the corruption
STATE_WIDTH = 15
HAVE_COLUMNS = {"algo", "dataset", "corrupt", "seed"}
STATUS_STYLES = {
    "queued": "$muted",
    "running": "$primary",
    "finished": "$success",
    "failed": "$error",
    "stopped": "$warning",
    "lost": "$error",
}
SORTS: dict[str, Callable[[Run], Any]] = {
    "id": attrgetter("id"),
    "run": lambda run: run.label.casefold(),
    "method": attrgetter("algo"),
    "dataset": attrgetter("dataset"),
    "corruption": attrgetter("corruption"),
    "seed": attrgetter("seed"),
    "state": lambda run: (STATUSES.index(run.status), run.step / run.steps),
    "upd/s": attrgetter("updates_per_second"),
    "left": attrgetter("seconds_left"),
    "score": attrgetter("score"),
    "return": attrgetter("return_mean"),
    "time": attrgetter("seconds"),
}
HIGHEST_FIRST = {"id", "upd/s", "score", "return"}


def in_order(runs: Iterable[Run], by: str, descending: bool) -> list[Run]:
    """Runs that lack the value come last, whichever the direction."""
    key, runs = SORTS[by], list(runs)
    known = sorted((run for run in runs if key(run) is not None), key=key, reverse=descending)
    return known + [run for run in runs if key(run) is None]


def short_name(run: Run) -> str:
    return f"#{run.id} {run.name or run.algo}"


def curves_version(run: Run) -> object:
    """Changes when the run's curves have grown by 1%, so that long runs are no dearer to watch."""
    return run.status, run.attempts, run.evaluated_step, int(100 * math.log1p(run.step))


def state(run: Run) -> Content:
    """The status, or how far a running run is with what it is doing."""
    style, share = STATUS_STYLES[run.status], run.step / run.steps
    if run.status != "running":
        return plain(run.status, style) + muted(f" at {share:.0%}" * (0 < share < 1))
    if run.stopping:
        return plain("stopping", "$warning")
    if run.stage == "training":
        return bar(share, STATE_WIDTH - 5, style) + plain(f"{share:5.0%}")
    stage = (run.stage or "starting").removeprefix("training the ")
    done = f"{(run.stage_done or 0) / run.stage_total:5.0%}" if run.stage_total else ""
    return plain(stage, "$accent").truncate(STATE_WIDTH - len(done), ellipsis=True, pad=True) + done


def result(run: Run) -> Content:
    """The score. Any other measure says what it is, so that it is never taken for one."""
    if run.score is not None:
        return plain(f"{run.score:.1f}", "bold" if run.status == "finished" else "$muted")
    for value, name in ((run.return_mean, "ret "), (run.action_error, "err ")):
        if value is not None:
            return muted(name) + number(value, 2)
    return muted(MISSING)


def _corruption(stored: str) -> str:
    """Shorter than it is stored: state+reward:random."""
    attacks = dict(attack.partition(":")[::2] for attack in stored.split("+"))
    mode, *others = set(attacks.values())
    if others or len(attacks) == 1:
        return stored
    return f"{'all' if len(attacks) == 3 else '+'.join(attacks)}:{mode}"


@dataclass(frozen=True)
class Layout:
    """What the columns must make room for, given the runs listed."""

    method: int = 0
    dataset: int = 0
    corruption: int = 0
    varied: tuple[str, ...] = ()  # chosen settings that tell runs apart, and have no column

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Layout:
        def widest(texts: set[str]) -> int:
            return max(map(cell_len, texts), default=0)

        chosen: dict[str, list[str]] = defaultdict(list)
        for run in runs:
            for name in run.choices.keys() - HAVE_COLUMNS:
                chosen[name].append(str(run.choices[name]))
        kinds = {name: len(set(values)) for name, values in chosen.items()}
        varied = [name for name in chosen if kinds[name] > 1 or len(chosen[name]) < len(runs)]
        return cls(
            widest({run.algo for run in runs}),
            widest({run.dataset for run in runs}),
            widest(set(map(_corruption, {run.corruption for run in runs}))),
            tuple(sorted(varied, key=lambda name: (-kinds[name], name))),
        )


def _description(run: Run, layout: Layout, whole: bool) -> Content:
    """The user's words, and then the settings. If `whole`, those that have columns too."""
    settings = [f"{name}={run.choices[name]}" for name in layout.varied if name in run.choices]
    if whole:
        settings = [f"s{run.seed}", *settings, run.dataset, _corruption(run.corruption)]
    parts = (
        plain(run.name, "bold"),
        *(plain(f"#{tag}", "$accent") for tag in run.tags),
        plain(run.algo * whole),
        muted(" ".join(settings + run.notes.split()[:20])),
    )
    return Content(" ").join(part for part in parts if part)


def columns(
    width: int, layout: Layout, mark: Callable[[Run], Content], sort: str, descending: bool
) -> list[Column[Run]]:
    def column(name: str, cell: Callable[[Run], Content | str], size: int, **how: bool) -> Column:
        title = name + "↑↓"[descending] * (name == sort)
        return Column(title, cell, max(size, len(name)), **how)

    narrow = width < WIDE
    middle = [column("run", lambda run: _description(run, layout, narrow), 8, grow=True)]
    if not narrow:
        most = (width - FIXED_WIDTH) // 2
        middle[:0] = [
            column("method", attrgetter("algo"), min(layout.method, 12)),
            column("dataset", attrgetter("dataset"), min(layout.dataset, most)),
            column(
                "corruption", lambda run: _corruption(run.corruption), min(layout.corruption, most)
            ),
            column("seed", lambda run: str(run.seed), 4, right=True),
        ]
    return [
        Column("", mark, 1),
        column("id", lambda run: muted(run.id), 4, right=True),
        *middle,
        column("state", state, STATE_WIDTH),
        column("upd/s", lambda run: number(run.updates_per_second, 2), 5, right=True),
        column("left", lambda run: duration(run.seconds_left) * run.live, 6, right=True),
        column("score", result, 8, right=True),
    ]
