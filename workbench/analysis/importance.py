"""What a search found: its trials, and how much each setting and the seed mattered."""

import json
import math
from statistics import fmean, variance

from workbench.analysis import statistics
from workbench.analysis.exhibits import Cell, Emphasis, Figure, Panel, Series, Table, plus_minus
from workbench.analysis.measures import MEASURES, SCORE, Measure
from workbench.analysis.settings import value_order
from workbench.analysis.statistics import Estimate
from workbench.store.searches import Search, Trial
from workbench.wording import setting_text

FEWEST_TRIALS = 4
TOP_TRIALS = 5  # PED-ANOVA compares the best trials with all, and wants this many of them


def importance(search: Search) -> dict[str, float]:
    """Shares of the variance between runs, largest first; empty while there are too few trials.

    The seed's share is the variance within trials, by one-way analysis of variance. Optuna's
    PED-ANOVA (Watanabe et al. 2023) divides the rest among the settings.
    """
    trials = _distinct(search)
    if len(trials) < FEWEST_TRIALS or len({trial.value for trial in trials}) == 1:
        return {}
    seed = seed_share([trial.by_seed for trial in trials])
    shares = {key: share * (1 - (seed or 0)) for key, share in _ped_anova(search, trials).items()}
    shares |= {} if seed is None else {"seed": seed}
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def seed_share(trials: list[list[float]]) -> float | None:
    """The variance that seeds cause, over that which seeds and settings cause together."""
    seeds = len(trials[0])
    if seeds == 1:
        return None
    within = fmean(variance(values) for values in trials)
    # Trials' means would differ by the seeds' noise alone, so that much is taken off.
    between = max(variance(map(fmean, trials)) - within / seeds, 0)
    return within / (within + between)


def _ped_anova(search: Search, trials: list[Trial]) -> dict[str, float]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space = search.distributions()
    study = optuna.create_study(direction="maximize")
    # Only the order matters to it. Ranks break ties, of which success rates have many.
    study.add_trials(
        optuna.trial.create_trial(params=trial.settings, distributions=space, value=-rank)
        for rank, trial in enumerate(trials)
    )
    top = min(max(0.1, TOP_TRIALS / len(trials)), 0.5)
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=top)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _distinct(search: Search) -> list[Trial]:
    """The finished trials, best first. Those with the same settings share their runs."""
    return list({json.dumps(trial.settings): trial for trial in search.ranked}.values())


def _measure(search: Search) -> Measure:
    return next((each for each in MEASURES if each.column == search.objective), SCORE)


def trial_table(search: Search) -> Table:
    measure, ranked = _measure(search), search.ranked
    rows = []
    for trial in [*ranked, *(trial for trial in search.trials if trial.status != "finished")]:
        if trial.status == "finished":
            mean = statistics.mean(trial.by_seed)
            emphasis: Emphasis = "strong" if trial is ranked[0] else "plain"
            result = Cell(f"{plus_minus(mean, measure)} ({mean.n})", emphasis)
        else:
            result = Cell(trial.status, "warning" if trial.error else "faint")
        values = (Cell(setting_text(trial.settings[key])) for key in search.space)
        rows.append([Cell(str(trial.number)), *values, result])
    errors = {trial.error: trial.number for trial in reversed(search.trials) if trial.error}
    notes = [
        "Mean ± 95% interval over seeds (n), best first. The best was picked for this very figure, "
        "which therefore flatters it: report it on fresh seeds.",
        *(f"Trial {number} failed: {error}" for error, number in [*errors.items()][:5]),
    ]
    columns = ["Trial", *search.space, f"Validation {measure.name}"]
    return Table(f"Trials of {search.study}", columns, rows, 1, notes)


def importance_figure(search: Search) -> Figure:
    count = len(_distinct(search))
    points: dict[float | str, Estimate] = {
        key: Estimate(share, None, None, count) for key, share in importance(search).items()
    }
    panels = [Panel("", "importance", [Series("", points)])] if points else []
    note = (
        "The seed's share is the variance between runs of one trial. PED-ANOVA divides the rest "
        f"among the settings; with {count} trials, trust the order of the largest only."
    )
    return Figure("Parameter importance", "bars", "setting", panels, [note])


def progress_figure(search: Search) -> Figure:
    each: dict[float | str, Estimate] = {}
    best: dict[float | str, Estimate] = {}
    leader = -math.inf
    for trial in sorted(search.ranked, key=lambda trial: trial.number):
        each[trial.number] = mean = statistics.mean(trial.by_seed)
        leader = max(leader, search.sign * mean.value)
        best[trial.number] = Estimate(search.sign * leader, None, None, mean.n)
    series = [Series("trial", each), Series("best so far", best)]
    panels = [Panel("", f"validation {_measure(search).name}", series)] if each else []
    return Figure("Progress of the search", "lines", "trial", panels)


def effects_figure(search: Search) -> Figure:
    """The objective at each level of each setting, the other settings being as they fell."""
    trials = _distinct(search)
    panels = []
    for key, axis in search.space.items() if trials else ():
        ordered = sorted(trials, key=lambda trial: value_order(trial.settings[key]))
        levels: dict[str, list[float]] = {}
        for name, trial in zip(_levels(ordered, key, axis), ordered, strict=True):
            levels.setdefault(name, []).append(fmean(trial.by_seed))
        points: dict[float | str, Estimate] = {x: statistics.mean(y) for x, y in levels.items()}
        panels.append(Panel(key, f"validation {_measure(search).name}", [Series("", points)]))
    note = "Means over trials, with 95% intervals. A range is cut into quarters of its trials."
    return Figure("The objective by setting", "dots", "", panels, [note], same_y=True)


def _levels(ordered: list[Trial], key: str, axis: object) -> list[str]:
    values = [trial.settings[key] for trial in ordered]
    if isinstance(axis, list) or len(set(values)) <= 5:
        return list(map(setting_text, values))
    quarter = {value: 4 * values.index(value) // len(values) for value in values}
    spans: dict[int, list[float]] = {}
    for value, place in quarter.items():
        spans.setdefault(place, []).append(value)
    return [f"{spans[quarter[v]][0]:.3g} to {spans[quarter[v]][-1]:.3g}" for v in values]
