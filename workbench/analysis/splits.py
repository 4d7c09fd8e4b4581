"""Four Rooms: how success carries over from the training tasks to unseen ones."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from rdt.events import Episode
from workbench.analysis import charts, statistics
from workbench.analysis.axes import check_axis
from workbench.analysis.charts import INTERVALS, Points
from workbench.analysis.exhibits import BLANK, Cell, Figure, Panel, Series, Table, plus_minus
from workbench.analysis.groups import Group, by_key
from workbench.analysis.labels import methods
from workbench.analysis.measures import SCORE
from workbench.analysis.statistics import Estimate
from workbench.store import Store, StoredEvaluation

Finals = dict[int, dict[str, StoredEvaluation]]  # each run's last evaluation, by split

GAP = "The gap is success on the training tasks less that on the unreachable test tasks."


def split_table(store: Store, groups: Sequence[Group]) -> Table:
    finals = _finals(store, groups)
    names = _split_names(finals)
    rows = []
    for group in groups:
        if success := _success(group, finals):
            figures = [*map(success.get, names), _gap(group, finals)]
            cells = (Cell(plus_minus(each, SCORE)) if each else BLANK for each in figures)
            rows.append(
                [Cell(group.condition), Cell(group.method), Cell(str(len(group.runs))), *cells]
            )
    notes = ["Per cent of tasks solved by the final policy, ± 95% interval over seeds.", GAP]
    return Table("Success by split", ["Condition", "Method", "n", *names, "Gap"], rows, 2, notes)


def success_by_split(store: Store, groups: Sequence[Group]) -> Figure:
    finals = _finals(store, groups)
    panels = charts.panels(groups, lambda group: _success(group, finals), "tasks solved (%)")
    return Figure(
        "Success on seen and unseen tasks", "bars", "split", panels, [INTERVALS], same_y=True
    )


def generalisation_gap(store: Store, groups: Sequence[Group]) -> Figure:
    finals = _finals(store, groups)
    series = []
    for name in methods(groups):
        own = (group for group in groups if group.method == name)
        points: Points = {g.condition: gap for g in own if (gap := _gap(g, finals))}
        series += [Series(name, points)] if points else []
    panels = [Panel("", "gap (points)", series)] if series else []
    return Figure("Generalisation gap", "bars", "", panels, [GAP, INTERVALS])


def steps_against_optimum(store: Store, groups: Sequence[Group]) -> Figure:
    """The steps taken on solved tasks, against the length of their shortest paths."""

    def taken(runs: list[list[Episode]]) -> Points:
        solved = sorted((episode for run in runs for episode in _solved(run)), key=_optimum)
        return {length: _steps(alike) for length, alike in by_key(solved, _optimum).items()}

    def panel(by_method: dict[str, list[list[Episode]]]) -> list[Series]:
        lengths = {_optimum(e) for runs in by_method.values() for run in runs for e in run}
        diagonal: Points = {x: Estimate(x, None, None, 1) for x in sorted(lengths)}
        series = (Series(name, taken(runs)) for name, runs in by_method.items())
        return [*(each for each in series if each.points), Series("optimum", diagonal)]

    notes = ["Means over every seed's solved tasks. A line that stops short solved no longer task."]
    panels = _by_episode(store, groups, panel, lambda _: True)
    return Figure(
        "Steps against the optimum", "lines", "shortest path (steps)", panels, notes, same_y=True
    )


def steps_by_task(store: Store, groups: Sequence[Group]) -> Figure:
    """The steps taken on each training task, as in the thesis's Figures 10 and 11."""

    def task(episode: Episode) -> tuple[int, str]:
        return _optimum(episode), json.dumps(episode.details["task"], sort_keys=True)

    def panel(by_method: dict[str, list[list[Episode]]]) -> list[Series]:
        episodes = {name: [e for run in runs for e in run] for name, runs in by_method.items()}
        tasks = sorted({task(episode) for own in episodes.values() for episode in own})
        names = {key: str(number) for number, key in enumerate(tasks, 1)}
        series = [Series("optimum", {names[key]: Estimate(key[0], None, None, 1) for key in tasks})]
        for name, own in episodes.items():
            points: Points = {
                names[key]: _steps(alike)
                for key, alike in sorted(by_key(_solved(own), task).items())
            }
            series += [Series(name, points)] if points else []
        return series

    note = "Means over the seeds that solved the task. Where none did, there is no mark."
    panels = _by_episode(store, groups, panel, lambda split: split == "train")
    return Figure("Steps on each training task", "dots", "task, shortest first", panels, [note])


def against_by_split(store: Store, groups: Sequence[Group], setting: str) -> Figure:
    """`charts.against`, with a panel for each split where runs have several."""
    finals = _finals(store, groups)
    others = [group for group in groups if not any(run.id in finals for run in group.runs)]
    check_axis(groups, setting)
    figure = charts.against(groups, setting)
    panels = list(charts.against(others, setting).panels)
    by_split = []
    for split in _split_names(finals):
        rescored = [
            replace(group, runs=runs)
            for group in groups
            if (
                runs := [
                    replace(run, score=finals[run.id][split].score)
                    for run in group.runs
                    if split in finals.get(run.id, ())
                ]
            )
        ]
        by_split += [(split, each) for each in charts.against(rescored, setting).panels]
    for title, alike in by_key(by_split, lambda pair: pair[1].title).items():
        panels += [Panel(f"{title}; {split}", "tasks solved (%)", p.series) for split, p in alike]
    return replace(figure, panels=panels, same_y=bool(by_split) and len(panels) == len(by_split))


def _finals(store: Store, groups: Sequence[Group]) -> Finals:
    ids = {run.id for group in groups if group.sample.family == "four-rooms" for run in group.runs}
    solved = (each for each in store.evaluations(ids, latest=True) if each.success_rate is not None)
    return {
        run_id: {each.split: each for each in alike}
        for run_id, alike in by_key(solved, lambda each: each.run_id).items()
    }


def _split_names(finals: Finals) -> list[str]:
    """From the most familiar tasks to the least."""
    kinds = ("train", "reachable", "unreachable")
    names = {name for by_split in finals.values() for name in by_split}

    def order(name: str) -> tuple[bool, int, str]:
        kind = name.rpartition("_")[2]
        return name.startswith("test"), [*kinds, kind].index(kind), name

    return sorted(names, key=order)


def _rates(group: Group, finals: Finals) -> list[dict[str, float]]:
    return [
        {split: each.success_rate or 0.0 for split, each in finals[run.id].items()}
        for run in group.runs
        if run.id in finals
    ]


def _success(group: Group, finals: Finals) -> Points:
    runs = _rates(group, finals)
    names = _split_names({run.id: finals[run.id] for run in group.runs if run.id in finals})
    return {
        name: statistics.mean([100 * rates[name] for rates in runs if name in rates])
        for name in names
    }


def _gap(group: Group, finals: Finals) -> Estimate | None:
    """Taken run by run, so that the interval knows that a run's two figures go together."""
    from rdt.tasks.four_rooms import results

    gaps = [results.generalisation_gap(rates) for rates in _rates(group, finals)]
    known = [100 * gap for gap in gaps if gap is not None]
    return statistics.mean(known) if known else None


def _by_episode(
    store: Store,
    groups: Sequence[Group],
    series_of: Callable[[dict[str, list[list[Episode]]]], list[Series]],
    wanted: Callable[[str], bool],
) -> list[Panel]:
    """A panel for each condition and wanted split, from each method's runs' episodes."""
    finals, panels = _finals(store, groups), []
    for alike in by_key(groups, lambda group: group.row).values():
        for split in filter(wanted, _split_names(finals)):
            by_method = {
                group.method: [
                    store.episodes(finals[run.id][split].id)
                    for run in group.runs
                    if split in finals.get(run.id, ())
                ]
                for group in alike
            }
            if any(by_method.values()):
                panels.append(
                    Panel(f"{charts.heading(alike[0])}; {split}", "steps", series_of(by_method))
                )
    return panels


def _steps(episodes: list[Episode]) -> Estimate:
    return Estimate(fmean(episode.length for episode in episodes), None, None, len(episodes))


def _solved(episodes: list[Episode]) -> list[Episode]:
    return [episode for episode in episodes if episode.success]


def _optimum(episode: Episode) -> int:
    return int(episode.details["optimal"])
