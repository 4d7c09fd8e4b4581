"""The charts of one run, or of several laid over each other."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.store import Run, Store
from workbench.tui.runs.columns import curves_version, short_name
from workbench.tui.widgets.plot import Floats, Plot, Series

REMEMBERED_RUNS = 32
MEASURES = {
    "score": "score",
    "success_rate": "success rate",
    "return_mean": "return",
    "action_error": "held-out error",
}
# Charts come in this order, so that a small terminal shows those that matter most.
LOSS, CORRECTED, RESULT, ACCURACY, METRIC, DETAIL = range(6)


@dataclass(frozen=True)
class Curve:
    rank: int
    steps: Floats
    values: Floats
    span: tuple[float, float] | None = None


class Curves:
    """Reads runs' curves, and keeps the latest few until their runs change."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: OrderedDict[int, tuple[object, dict[str, Curve]]] = OrderedDict()

    def plots(self, runs: Sequence[tuple[Run, str]], front: int) -> list[Plot]:
        """A chart for each curve. Each run comes with its colour; the run `front` is on top."""
        curves = [(run, colour, self._of(run)) for run, colour in runs]
        examples = {title: curve for _, _, own in curves for title, curve in own.items()}
        return [
            Plot(
                title,
                [
                    Series(
                        own[title].steps,
                        own[title].values,
                        colour,
                        short_name(run),
                        front=run.id == front,
                        marker="•" if example.rank == RESULT and len(own[title].steps) < 12 else "",
                    )
                    for run, colour, own in curves
                    if title in own
                ],
                x_span=(0, max(run.steps for run, _ in runs)),
                y_span=example.span,
                noisy=example.rank in (LOSS, METRIC),
                readout=True,
            )
            for title, example in sorted(examples.items(), key=lambda item: item[1].rank)
        ]

    def _of(self, run: Run) -> dict[str, Curve]:
        version, curves = self._known.pop(run.id, (None, {}))
        if version != curves_version(run):
            curves = _read(self._store, run)
        self._known[run.id] = curves_version(run), curves
        if len(self._known) > REMEMBERED_RUNS:
            self._known.popitem(last=False)
        return curves


def _read(store: Store, run: Run) -> dict[str, Curve]:
    curves: dict[str, Curve] = {}

    def add(title: str, rank: int, series: Sequence, span: tuple[int, int] | None = None) -> None:
        if len(series[0]):
            curves[title] = Curve(
                rank, np.array(series[0], float), np.array(series[1], float), span
            )

    for name, series in store.metrics(run.id).items():
        title = name.replace("_", " ")
        add(
            f"mean {title}" if name.endswith("_weight") else title,
            METRIC * (name != "loss"),
            series,
        )

    for element, scores in store.corrections(run.id).items():
        # An element that we did not corrupt follows the one that we did.
        attacked = not np.isnan(scores["recall"].values).all()
        rank = CORRECTED if attacked or run.corruption == "none" else DETAIL
        add(f"corrected {element}s", rank, scores["count"], (0, 1))
        if attacked:
            add(f"{element} precision", ACCURACY, scores["precision"], (0, 1))
            add(f"{element} recall", ACCURACY, scores["recall"], (0, 1))
            add(f"{element} error left", DETAIL, scores["error_left"], (0, 1))

    evaluations = store.evaluations([run.id])
    for split in dict.fromkeys(evaluation.split for evaluation in evaluations):
        own = [evaluation for evaluation in evaluations if evaluation.split == split]
        for measure, name in MEASURES.items():
            if getattr(own[-1], measure) is not None:
                points = [one.step for one in own], [getattr(one, measure) for one in own]
                add(f"{split} {name}".strip(), RESULT, points)
                break

    if speeds := store.timings(run.id).get("updates_per_second"):
        add("updates a second", DETAIL, speeds, (0, 1))
    return curves
