"""The paper's scores, matched to our groups, with every reason not to compare them directly."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from workbench.analysis.groups import Group
from workbench.analysis.labels import PAPER_STRENGTH, has_attacker, with_share
from workbench.analysis.measures import SCORE

PAPER = "Xu et al. 2024, arXiv 2407.04285v1"
SUFFIXES = {"mujoco": "-medium-replay-v2", "kitchen": "-v0", "adroit": "-expert-v0"}
FRACTIONS = {"mujoco": 0.1, "kitchen": 1.0, "adroit": 0.01}
NOT_RECIPE = {"preset", "env", "fraction", "evaluations", "precision"}


@dataclass(frozen=True)
class Published:
    mean: float
    deviation: float  # over the paper's four seeds
    other_data: str | None  # the paper's data, if ours is not that
    other_settings: tuple[str, ...]  # where our recipe is not the paper's
    doubt: str | None  # where the paper disagrees with itself


def published_scores(groups: Iterable[Group]) -> dict[str, Published]:
    return {group.key: score for group in groups if (score := published_score(group))}


def published_score(group: Group) -> Published | None:
    """The paper's figure for this method, task and attack, if it has one."""
    from rdt.planning import LARGE_STEPS  # brings in pydantic, which a plain table does without

    settings, run = group.settings, group.sample
    if (
        group.measure is not SCORE
        or run.family not in FRACTIONS
        or len(settings["corrupt"]) != 1
        or any(settings[key] != usual for key, usual in PAPER_STRENGTH.items())
    ):
        return None
    task = run.task or ""
    if run.family == "kitchen":  # one simulator, three datasets
        levels = (level for level in ("complete", "partial", "mixed") if level in run.dataset)
        task = f"kitchen-{next(levels, '')}"

    dataset = task + SUFFIXES[run.family]
    theirs = run.spec["dataset"] == dataset
    large = run.facts.get("steps", 0) > LARGE_STEPS or (theirs and settings["fraction"] == 1)
    fraction = 1.0 if large and run.family == "mujoco" else FRACTIONS[run.family]
    row = _scores().get((task, fraction, settings["corrupt"][0], run.algo))
    if row is None:
        return None

    recipe = _recipe(run.algo, settings["corrupt"], run.task or "", run.family, large)
    idle = NOT_RECIPE | (set() if has_attacker(group) else {"attacker_steps"})
    same_data = theirs and settings["fraction"] == fraction
    return Published(
        mean=float(row["score_mean"]),
        deviation=float(row["score_sd"]),
        other_data=None if same_data else with_share(dataset, fraction),
        other_settings=tuple(
            key for key, value in settings.items() if key not in idle and value != recipe.get(key)
        ),
        doubt=row["doubt"] or None,
    )


def marks(scores: Iterable[Published]) -> str:
    """What follows a published figure that rests on `scores`. `caveats` explains each mark."""
    scores = list(scores)
    signs = {
        "*": any(score.other_data for score in scores),
        "‡": any(score.other_settings for score in scores),
        "?": any(score.doubt for score in scores),
    }
    return "".join(sign for sign, applies in signs.items() if applies)


def caveats(scores: Iterable[Published], averaged: bool = False) -> list[str]:
    scores = list(scores)
    if not scores:
        return [
            "The paper has no score for these runs. It covers its nine tasks under one attack at "
            "a time, at rate 0.3 and scale 1."
        ]
    detail = "averaged in the same way" if averaged else "whose ± is a deviation over four seeds"
    notes = [f"Published: {PAPER}, Tables 5 and 6, {detail}."]
    if data := dict.fromkeys(score.other_data for score in scores if score.other_data):
        notes.append(f"* The data differ. The paper used {', '.join(data)}.")
    if keys := list(dict.fromkeys(key for score in scores for key in score.other_settings)):
        more = f" and {len(keys) - 8} more" if len(keys) > 8 else ""
        notes.append(f"‡ The recipe differs from the paper's, in {', '.join(keys[:8])}{more}.")
    doubts = dict.fromkeys(score.doubt for score in scores if score.doubt)
    return notes + [f"? Unreliable: {doubt}." for doubt in doubts]


def read_table(name: str) -> list[dict[str, str]]:
    text = (files("rdt_data") / "published" / name).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


@cache
def _scores() -> dict[tuple[str, float, str, str], dict[str, str]]:
    return {
        (
            row["task"],
            float(row["data_fraction"]),
            f"{row['element']}:{row['mode']}",
            row["algorithm"],
        ): row
        for row in read_table("rdt-scores.csv")
    }


@cache
def _recipe(
    algo: str, corrupt: tuple[str, ...], task: str, family: str, large: bool
) -> dict[str, Any]:
    from rdt.spec import Situation, resolve

    choices = {"dataset": "", "algo": algo, "preset": "paper", "corrupt": corrupt}
    return resolve(choices, Situation(task, family, large=large)).model_dump()
