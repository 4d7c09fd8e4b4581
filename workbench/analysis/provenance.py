"""Where the figures came from: the runs, their data, and what they ran on."""

from collections.abc import Sequence

from workbench.analysis.exhibits import Cell, Table
from workbench.analysis.groups import FAILURES, SET_ASIDE, Group, by_key, distinct
from workbench.store import Run
from workbench.wording import setting_text


def run_table(groups: Sequence[Group]) -> Table:
    rows = {}
    for group in distinct(groups):
        for fate, runs in {"counted": group.runs, **group.left_out}.items():
            for run in runs:
                value = group.measure.of(run) if run.status == "finished" else None
                names = (run.id, run.name, group.method, group.condition, run.identity[:10])
                rows[run.id] = [
                    *(Cell(str(name)) for name in names),
                    Cell(
                        fate,
                        "warning"
                        if fate in FAILURES
                        else "faint"
                        if fate in SET_ASIDE
                        else "plain",
                    ),
                    Cell(group.measure.name),
                    Cell("–" if value is None else group.measure.format(value)),
                    Cell(str(run.seed)),
                    Cell(f"{run.step:,}"),
                ]
    labels = ["Run", "Name", "Method", "Condition", "Identity", "State", "Measure"]
    columns = [*labels, "Final", "Seed", "Updates"]
    return Table("Runs", columns, [rows[run_id] for run_id in sorted(rows)], len(labels))


def dataset_table(groups: Sequence[Group]) -> Table:
    rows = []
    for name, alike in by_key(groups, lambda group: group.dataset).items():
        runs = [run for group in alike for run in group.all_runs]
        envs = dict.fromkeys(run.facts["env"] or "none" for run in runs if "env" in run.facts)
        texts = (name, runs[0].dataset_hash[:16], ", ".join(envs))
        rows.append([*map(Cell, texts), _span(runs, "episodes"), _span(runs, "steps")])
    columns = ["Dataset", "Content hash", "Environment", "Episodes", "Steps"]
    return Table("Data", columns, rows, 3, ["The sizes are of what the learner was given."])


def platform_table(groups: Sequence[Group]) -> Table:
    def platform(run: Run) -> tuple[str, str, str]:
        versions = (f"{name} {number}" for name, number in run.facts.get("versions", {}).items())
        return run.facts.get("hardware", ""), run.facts.get("precision", ""), ", ".join(versions)

    runs = [run for group in distinct(groups) for run in group.runs]
    rows = [
        [*map(Cell, texts), Cell(str(len(alike)))]
        for texts, alike in by_key(runs, platform).items()
    ]
    return Table("Platforms", ["Hardware", "Precision", "Versions", "Runs"], rows, 3)


def recipe_table(groups: Sequence[Group]) -> Table:
    rows = [
        [
            Cell(group.condition),
            Cell(group.method),
            Cell(
                " ".join(f"{key}={setting_text(value)}" for key, value in group.settings.items()),
                "faint",
            ),
        ]
        for group in distinct(groups)
    ]
    return Table("Every setting", ["Condition", "Method", "Settings"], rows, 3)


def _span(runs: list[Run], fact: str) -> Cell:
    """A subsample's size varies with its seed."""
    sizes = [run.facts[fact] for run in runs if fact in run.facts]
    ends = dict.fromkeys((min(sizes), max(sizes))) if sizes else {}
    return Cell(" to ".join(f"{size:,}" for size in ends))
