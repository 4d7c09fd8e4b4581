"""What the Runs page can do to runs. Each is a call that `workbench runs` makes too."""

from collections.abc import Sequence

from rdt.errors import InputError
from workbench import runner
from workbench.store import RESUMABLE, Run, change_tags, set_name, set_notes
from workbench.tui.dialogs import Ask
from workbench.tui.jobs import run_command
from workbench.tui.page import Page
from workbench.wording import counted

NAMED_IN_A_QUESTION = 6


class RunCommands(Page):
    def under_cursor(self) -> Run | None:
        raise NotImplementedError

    def _targets(self, action: str = "") -> list[Run]:
        """The selected runs, else the one under the cursor: those that `action` applies to."""
        runs = self.workbench.selection() or list(filter(None, [self.under_cursor()]))
        match action:
            case "stop":
                return [run for run in runs if run.live]
            case "resume":
                return [run for run in runs if run.status in RESUMABLE]
            case "perturb":
                return [run for run in runs if run.status == "finished"]
        return runs

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("stop", "resume", "perturb", "delete"):
            return bool(self._targets(action))
        if action in ("edit", "clone", "export", "select", "sort", "view"):
            return self.under_cursor() is not None
        return True

    def action_stop(self) -> None:
        runs = self._targets("stop")

        def stop() -> None:
            self.do(lambda: runner.stop(self.store, _ids(runs)))

        if _ids(runs) == _ids([self.under_cursor()]):
            stop()
        else:
            self.confirm(f"Stop {counted(len(runs), 'run')}?", _names(runs), stop)

    def action_resume(self) -> None:
        runs = self._targets("resume")
        self.do(lambda: runner.resume(self.store, _ids(runs)))

    def action_delete(self) -> None:
        runs = self._targets()
        self.confirm(
            f"Delete {counted(len(runs), 'run')}?",
            f"{_names(runs)}\n\nResults, logs and policies go too. This cannot be undone.",
            lambda: self.do(lambda: runner.delete(self.store, _ids(runs))),
        )

    def action_edit(self) -> None:
        """Name and notes are those of the run under the cursor; tags, those that all share."""
        run = self.under_cursor()
        assert run
        tagged = self._targets() if run.id in self.workbench.selected else [run]
        shared = [tag for tag in run.tags if all(tag in other.tags for other in tagged)]
        fields = {"Name": run.name, "Tags": ", ".join(shared), "Notes": " ".join(run.notes.split())}

        def write(name: str, tags: str, notes: str) -> None:
            with self.store.transaction():
                set_name(self.store, run.id, name)
                if notes != fields["Notes"]:  # else one of several lines would lose its breaks
                    set_notes(self.store, run.id, notes)
                if tags != fields["Tags"]:
                    wanted = [tag.strip() for tag in tags.split(",")]
                    change_tags(self.store, _ids(tagged), add=wanted, remove=shared)

        hint = "Separate tags with commas." + f" They go on all {len(tagged):,} selected." * (
            len(tagged) > 1
        )
        self.ask(Ask(f"Run {run.id}", fields, hint), lambda texts: self.do(lambda: write(*texts)))

    def action_clone(self) -> None:
        self.workbench.cloned = self.under_cursor()
        self.workbench.action_show("new")

    def action_perturb(self) -> None:
        runs = self._targets("perturb")
        hint = (
            "Evaluates again with noise on what the policy observes. The mode is random or "
            "action-diff. Compare plots the results, under Test time."
        )
        episodes = str(runs[0].spec["episodes"])
        fields = {"Mode": "random", "Scales": "0, 0.1, 0.2, 0.3, 0.4, 0.5", "Episodes": episodes}

        def start(answers: list[str]) -> None:
            mode, scales, episodes = answers
            options = f"--perturb={mode}:{scales}", f"--episodes={episodes}"
            self.app.notify(f"Evaluating {counted(len(runs), 'run')} in the background.")
            self.do(
                lambda: run_command(self.store.home, "eval", *map(str, _ids(runs)), *options),
                "The evaluation has ended. See Compare, under Test time.",
            )

        self.ask(Ask(f"Perturb {counted(len(runs), 'run')}", fields, hint), start)

    def action_export(self) -> None:
        run = self.under_cursor()
        assert run
        self.save(
            f"Export the policy of run {run.id}",
            "A folder, which rdt.load_policy opens.",
            f"policy-{run.id}",
            lambda path, force: runner.export_policy(self.store, run, path, force),
        )

    def action_slots(self) -> None:
        def ask(loads: list[runner.Load]) -> None:
            fields = {load.device: str(load.slots) for load in loads}
            dialog = Ask("Slots", fields, "How many runs each device trains at once.")
            self.ask(dialog, lambda answers: self.do(lambda: write(fields, answers)))

        def write(fields: dict[str, str], answers: list[str]) -> None:
            for (device, before), text in zip(fields.items(), answers, strict=True):
                if text != before:
                    runner.set_slots(self.store, device, _whole("Slots", text))

        self.do(lambda: runner.device_loads(self.store), ask)

    def action_demo(self) -> None:
        self.do(
            lambda: runner.sweep(self.store, runner.read_study("demo")).ids,
            self.workbench.watch_runs,
        )


def _whole(name: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{name} must be a whole number, not {text!r}.") from None


def _ids(runs: Sequence[Run | None]) -> list[int]:
    return [run.id for run in runs if run]


def _names(runs: Sequence[Run]) -> str:
    names = [f"#{run.id} {run.label}" for run in runs[:NAMED_IN_A_QUESTION]]
    more = len(runs) - len(names)
    return "\n".join(names + [f"and {more:,} more"] * bool(more))
