"""`--dry-run`: what a study would do, and how long it might take."""

from typing import TYPE_CHECKING, Any

from workbench.cli import study_steps
from workbench.cli.output import print_json, print_table, say
from workbench.cli.run_views import SUMMARY_KEYS, duration, summary
from workbench.wording import counted, setting_text

if TYPE_CHECKING:
    from workbench.runner import Study
    from workbench.store import Store

ACTIONS = {"finished": "skip", "queued": "wait", "running": "wait"}  # else: resume
ALWAYS_SHOWN = ("algo", "dataset", "corrupt", "seed")


def print_dry_run(store: Store, study: Study, as_json: bool, *, reuse: bool = True) -> None:
    from workbench import runner

    study_steps.check(study)
    planned = runner.plan_study(study, download=False)
    plans = [each.plan for each in planned]
    existing = runner.existing_runs(store, plans) if reuse else {}
    estimate = runner.estimate(store, plans, reuse=reuse)

    items: list[dict[str, Any]] = []
    for (plan, labels), seconds in zip(planned, estimate.each, strict=True):
        run, spec = existing.get(plan.identity), plan.spec
        new = {key: getattr(spec, key) for key in ("algo", "preset", "seed", "steps")}
        new |= {"dataset": plan.dataset_name, "corruption": setting_text(spec.corrupt)}
        action = ACTIONS.get(run.status, "resume") if run else "add"
        items.append(
            (summary(run) if run else dict.fromkeys((*SUMMARY_KEYS, "corrections")) | new)
            | {"action": action, "estimated_seconds": seconds}
            | {"labels": list(filter(None, labels)), "choices": plan.choices}
        )

    if as_json:
        print_json(items)
    else:
        chosen = dict.fromkeys(key for plan in plans for key in plan.choices)
        varied = [
            key
            for key in chosen
            if key not in ALWAYS_SHOWN and len({str(plan.choices.get(key)) for plan in plans}) > 1
        ]
        print_table(
            ["Method", "Dataset", "Corruption", "Seed", *varied, "Time", "To do"],
            [
                [item[key] for key in ("algo", "dataset", "corruption", "seed")]
                + [setting_text(getattr(plan.spec, key, "")) for key in varied]
                + [duration(item["estimated_seconds"]), f"{item['action']} {item['id'] or ''}"]
                for item, plan in zip(items, plans, strict=True)
            ],
            right=["Seed", "Time"],
        )

    for note in dict.fromkeys(note for plan in plans for note in plan.notes):
        say(note)
    left = sum(item["action"] != "skip" for item in items)
    basis = "earlier runs" if estimate.measured else "a rough model of cost"
    say(
        f"{counted(len(items))}, {left:,} to do. Estimated from {basis}: "
        f"{duration(estimate.seconds)} of work, {duration(estimate.wall_seconds)} on this machine."
    )
