"""From stored runs to labelled groups."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from workbench.analysis import statistics
from workbench.analysis.groups import NO_FIGURE, REPEAT, TUNED, Group, by_key
from workbench.analysis.labels import labelled
from workbench.analysis.measures import ACTION_ERROR, RETURN, SCORE, Measure, measure_of
from workbench.store import Run, Store, summaries
from workbench.store.searches import searches

# What runs of one group may differ in. Spelt out, since rdt.spec takes 0.1 s to import.
FREE_SETTINGS = frozenset(
    {"seed", "sample_seed", "corruption_seed", "eval_seed"}
    | {"dataset", "columns", "device", "threads", "cuda_graph"}
)


def group_runs(store: Store, runs: Iterable[Run], study: str | None = None) -> list[Group]:
    """The groups of `runs`, in the order of the tables. A `study` lends them its labels."""
    runs = sorted(runs, key=lambda run: run.id)
    # A group with no result yet will be measured as others on its data are.
    expected = {
        data: measure_of(alike) or (SCORE if data[1] else ACTION_ERROR)
        for data, alike in by_key(runs, lambda run: (run.dataset_hash, run.task)).items()
    }
    tried = trial_runs(store)
    groups = [
        _group(alike, measure_of(alike) or expected[alike[0].dataset_hash, alike[0].task], tried)
        for alike in by_key(runs, lambda run: run.group_id).values()
    ]
    _add_bests(store, groups)
    _add_episode_margins(store, groups)
    if study:
        members = by_key(store.study(study).members, lambda member: member[0])
        groups = [
            replace(group, study_label=label)
            for group in groups
            for label in sorted(
                {label for run in group.all_runs for _, label in members.get(run.id, ())} or {""}
            )
        ]
    return labelled(groups)


def trial_runs(store: Store, study: str | None = None) -> set[int]:
    """The ids of the runs that any search, or the study's, chose its settings by."""
    trials = (trial for search in searches(store, study) for trial in search.trials)
    return {run_id for trial in trials for run_id in trial.runs}


def _group(runs: list[Run], measure: Measure, tried: set[int]) -> Group:
    counted: list[Run] = []
    left_out: dict[str, list[Run]] = {}
    # Settings were picked for their trials' results, which would flatter those on fresh seeds.
    tuned_on = {run.identity for run in runs if run.id in tried}
    fresh = [run for run in runs if run.identity not in tuned_on]
    if tuned_on and fresh:
        left_out[TUNED] = [run for run in runs if run.identity in tuned_on]
    for attempts in by_key(fresh or runs, lambda run: run.identity).values():
        # Of runs that did the same work, the latest with a result speaks for all.
        *repeats, run = sorted(attempts, key=lambda run: (_counts(run, measure), run.id))
        if repeats:
            left_out.setdefault(REPEAT, []).extend(repeats)
        if _counts(run, measure):
            counted.append(run)
        else:
            left_out.setdefault(NO_FIGURE if run.status == "finished" else run.status, []).append(
                run
            )

    sample = (counted or runs)[0]
    settings = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in sample.spec.items()
        if key not in FREE_SETTINGS
    }
    chosen = frozenset(settings).intersection(*(run.choices for run in runs))
    return Group(sample, counted, left_out, measure, settings, chosen, bests=[])


def _counts(run: Run, measure: Measure) -> bool:
    return run.status == "finished" and measure.of(run) is not None


def _add_bests(store: Store, groups: list[Group]) -> None:
    for measure, alike in by_key(groups, lambda group: group.measure).items():
        runs = [run for group in alike for run in group.runs]
        best: Mapping[int, float | None]
        if measure is SCORE:
            best = {run.id: run.best_score for run in runs}
        else:
            best = summaries.bests(store, (run.id for run in runs), measure.column, measure.sign)
        for group in alike:
            group.bests = [value for run in group.runs if (value := best.get(run.id)) is not None]


def _add_episode_margins(store: Store, groups: list[Group]) -> None:
    """One seed says nothing of other seeds, but its episodes still bound its own figure."""
    lone = {group.runs[0].id: group for group in groups if len(group.runs) == 1}
    for run_id, returns in summaries.final_returns(store, lone).items():
        group = lone[run_id]
        unit = 1.0 if group.measure is RETURN else _points_per_reward(group.sample.task)
        if unit and (margin := statistics.mean(returns).margin) is not None:
            group.episode_margin = unit * margin


def _points_per_reward(task: str | None) -> float | None:
    from rdt.tasks import KNOWN

    for known in KNOWN:
        if known.name == task and known.reference_returns:
            low, high = known.reference_returns
            return 100 / (high - low)
    return None
