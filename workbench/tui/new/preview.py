"""The chosen dataset at a glance, and one of its episodes, clean against corrupted."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from rdt.datasets import Trajectories, describe, load_dataset, source_version
from rdt.preparation import Prepared, prepare_unaudited
from rdt.spec import ELEMENTS, Element, RunSpec
from workbench.tui.jobs import Job
from workbench.tui.widgets.charts import Charts
from workbench.tui.widgets.panes import Pane
from workbench.tui.widgets.plot import Plot, Series
from workbench.tui.widgets.text import dotted, muted, number, plain
from workbench.wording import counted

BINS = 24
PREVIEWED_STEPS = 60  # more would bury the line under its marks


@lru_cache(maxsize=1)
def _load(name: str, columns: str | None, version: Hashable) -> Trajectories:
    return load_dataset(name, columns=columns)


def _dataset(name: str, columns: str | None) -> Trajectories:
    return _load(name, columns, source_version(name))


class DatasetPane(Pane):
    def __init__(self) -> None:
        self.summary, self.histogram = Static(), Charts()
        self.histogram.can_focus = False
        super().__init__(self.summary, self.histogram, title="Dataset", id="dataset-pane")
        self._shown: tuple[str | None, str | None] = None, None
        self._job = Job(self)

    def show(self, name: str | None, reason: str = "", columns: str | None = None) -> None:
        """With no name, gives the reason."""
        if name is None:
            self._job.start(lambda: (Content(), []), lambda made: self._draw(made, reason))
        elif (name, columns) != self._shown:
            self._job.start(
                lambda: _summarise(name, columns), self._draw, lambda why: self.show(None, why)
            )
        self._shown = name, columns

    def _draw(self, made: tuple[Content, list[Plot]], reason: str = "") -> None:
        self.summary.update(made[0])
        self.histogram.show(made[1], reason)


def _summarise(name: str, columns: str | None) -> tuple[Content, list[Plot]]:
    data = _dataset(name, columns)
    about = describe(data)
    lines = [
        dotted(counted(about.steps, "step"), counted(about.episodes, "episode")),
        dotted(
            muted("return ") + number(about.return_mean) + muted(f" ± {number(about.return_std)}"),
            muted(about.env_id or "no simulator"),
        ),
    ]
    returns = data.returns
    episodes, edges = np.histogram(returns[np.isfinite(returns)], BINS)
    bars = Series((edges[:-1] + edges[1:]) / 2, episodes)
    plot = Plot("episodes by return", [bars], "bars", (edges[0], edges[-1]), (0, 1))
    return Content("\n").join(lines), [plot]


@dataclass(frozen=True)
class _Sample:
    prepared: Prepared
    stand_in: bool  # whether noise stands in for an attack that needs a trained critic


class PreviewPane(Pane):
    BINDING_GROUP_TITLE = "Preview"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "turn(1, 0)", "Episode", tooltip="Next episode"),
        Binding("c", "turn(0, 1)", "Column", tooltip="Next column of states and actions"),
    ]

    def __init__(self) -> None:
        self.charts = Charts()
        super().__init__(self.charts, title="Preview", id="preview")
        self._wanted: object = None
        self._sample: _Sample | None = None
        self._episode = self._column = 0
        self._job = Job(self)

    def show(self, specs: Sequence[RunSpec]) -> None:
        """The first run's data, with each element corrupted as by the first run to corrupt it."""
        own = [spec for spec in specs if spec.dataset == specs[0].dataset]
        attacks = {element: mode for spec in own[::-1] for element, mode in spec.attacks.items()}
        spec = next((spec for spec in own if spec.corrupt), own[0] if own else None)
        names = {
            "dataset",
            "columns",
            "env",
            "fraction",
            "rate",
            "scale",
            "seed",
            "sample_seed",
            "corruption_seed",
        }
        wanted = spec and (spec.model_dump(include=names), attacks)
        if wanted != self._wanted:
            self._wanted = wanted
            self._job.start(
                lambda: _sample(spec, attacks) if spec else None, self._take, self._fail
            )

    def release(self) -> None:
        """A dataset may be far larger than all else that the app holds."""
        self._wanted = None
        self._job.start(_load.cache_clear, self._take)

    def _fail(self, message: str) -> None:
        self._sample = None
        self.charts.show([], message)

    def _take(self, sample: _Sample | None) -> None:
        self._sample = sample
        self.action_turn(0, 0)

    def action_turn(self, episodes: int, columns: int) -> None:
        self._episode += episodes
        self._column += columns
        if self._sample is None:
            self.caption("Preview", "")
            self.charts.show([])
            return
        prepared = self._sample.prepared
        clean = prepared.clean
        episode = int(np.argsort(-clean.returns, stable=True)[self._episode % clean.episodes])
        first, end = clean.starts[episode : episode + 2]
        rows = slice(first, min(end, first + PREVIEWED_STEPS))
        elements = tuple(prepared.masks) or ELEMENTS
        self.charts.show([_plot(prepared, element, rows, self._column) for element in elements])
        foot = (
            plain("noise stands in for the attacker", "$warning") if self._sample.stand_in else ""
        )
        self.caption(f"Preview of episode {episode}", foot)


def _sample(spec: RunSpec, attacks: dict[Element, str]) -> _Sample:
    modes = {
        element: "random" if mode == "adversarial" and element != "reward" else mode
        for element, mode in attacks.items()
    }
    corrupt = tuple(f"{element}:{mode}" for element, mode in modes.items())
    prepared = prepare_unaudited(
        spec.model_copy(update={"corrupt": corrupt}), _dataset(spec.dataset, spec.columns)
    )
    return _Sample(prepared, modes != attacks)


def _plot(prepared: Prepared, element: Element, rows: slice, turn: int) -> Plot:
    clean, given = (data.values(element)[rows] for data in (prepared.clean, prepared.given))
    title: str = element
    if clean.ndim > 1:
        column = turn % clean.shape[1]
        clean, given, title = clean[:, column], given[:, column], f"{element} {column}"
    steps = np.arange(len(clean))
    series = [Series(steps, clean, label="clean")]
    if element in prepared.masks:
        hit = given != clean
        given = np.where(np.isfinite(given), given, clean)  # a lost value is marked on the line
        series.append(Series(steps[hit], given[hit], "$series-1", "corrupted", False, "×"))
        title += f", {prepared.masks[element].mean():.0%} hit"
    return Plot(title, series)
