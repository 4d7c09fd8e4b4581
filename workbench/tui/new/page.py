"""Setting up runs: the form, what it would do, and a look at the data."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.events import ScreenResume
from textual.widgets import Button, Input, Static

from rdt.datasets import is_local, list_datasets
from rdt.errors import InputError
from rdt.events import Event, Stage
from rdt.planning import Plan
from workbench import runner
from workbench.store import Store
from workbench.tui.dialogs import Pick
from workbench.tui.jobs import Job
from workbench.tui.new.form import Form
from workbench.tui.new.preview import DatasetPane, PreviewPane
from workbench.tui.page import Page
from workbench.tui.widgets.chips import Chips
from workbench.tui.widgets.panes import Pane
from workbench.tui.widgets.text import dotted, duration, muted, plain
from workbench.wording import counted

# The parts of a study that need a command to stay and see them through.
FOR_COMMANDS = {
    "evaluate": "This only trains. `workbench sweep` also does the study's evaluations.",
    "tune": "This trains the study's own settings. `workbench tune` does its search.",
}


@dataclass(frozen=True)
class Outlook:
    """What launching a study would do."""

    study: runner.Study
    plans: list[Plan]
    finished: int  # of the runs, before it starts
    estimate: runner.Estimate
    destination: runner.Destination | None

    @classmethod
    def of(
        cls, store: Store, study: runner.Study, destination: runner.Destination | None = None
    ) -> Outlook:
        # Checking the environment may load a simulator, so it waits for the launch.
        plans = [each.plan for each in runner.plan_study(study, download=False, check_env=False)]
        existing = runner.existing_runs(store, plans).values()
        finished = sum(run.status == "finished" for run in existing)
        return cls(study, plans, finished, runner.estimate(store, plans), destination)

    def summary(self) -> str:
        parts = [counted(len(self.plans), "run")]
        if self.finished:
            parts.append(f"{self.finished:,} already finished")
        if self.destination and self.destination.address:  # whose speed is not known here
            parts.append(f"on Ray ({self.destination.address})")
        elif self.estimate.wall_seconds:
            how = "about" if self.estimate.measured else "very roughly"
            parts.append(f"{how} {duration(self.estimate.wall_seconds)}")
        return " · ".join(parts)

    def notes(self) -> list[str]:
        left_out = (note for key, note in FOR_COMMANDS.items() if key in self.study.metadata)
        return [*left_out, *dict.fromkeys(note for plan in self.plans for note in plan.notes)]


class NewPage(Page):
    TITLE = "New experiment"
    HELP = """
        Several values in a field make a grid: part them with commas, or choose several options.
        Every combination becomes a run, and those that have already finished are not repeated.
        An empty box shows, in grey, what the preset will choose. An address in the Ray box sends
        the runs to a Ray cluster, and so those of a study that you open.

        The lowest pane gives the command that does the same. While you type in a box, F1 to F7
        change page; after Escape, so do 1 to 7.
    """
    AUTO_FOCUS = "#algo"  # not a text box, which would swallow the digits that change page
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+r", "launch", "Launch", tooltip="Queue the runs, and watch them"),
        Binding("ctrl+s", "save", "Save study", tooltip="Save the grid as a study file"),
        Binding("ctrl+o", "open", "Run study", tooltip="Run a built-in study, or a study file"),
        Binding("ctrl+y", "copy", "Copy command", tooltip="Copy the command to the clipboard"),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.form = Form()
        self.hint = Static(id="hint")
        self.dataset, self.preview = DatasetPane(), PreviewPane()
        self.command = Static()
        self.verdict = Pane(id="verdict")
        self.outlook: Outlook | None = None
        self._edited = ""
        self._checking, self._launching = Job(self), Job(self)

    def body(self) -> ComposeResult:
        with Horizontal():
            yield Pane(self.form, self.hint, title="New experiment", id="form")
            yield Vertical(self.dataset, self.preview)
        with self.verdict:
            scroller = VerticalScroll(self.command, can_focus=False)
            yield Horizontal(
                scroller, Button("Launch", "primary", compact=True, action="screen.launch")
            )

    def on_mount(self) -> None:
        Job(self).start(runner.device_choices, self.form.offer_devices)
        for chips in self.form.chips.values():
            self.watch(chips, "cursor", self._explain, init=False)

    @on(ScreenResume)
    def _take_up(self) -> None:
        if run := self.workbench.cloned:
            self.workbench.cloned = None
            self.form.load(run.choices)
        self._check()

    def on_screen_suspend(self) -> None:
        if self.workbench.page is not self:
            self.preview.release()

    def resting_place(self) -> Chips:
        return self.form.chips["algo"]

    @on(Form.Edited)
    def _on_edit(self, event: Form.Edited) -> None:
        self._edited = event.field
        self._check()

    def _check(self) -> None:
        try:
            study, destination = self.form.study(), self.form.destination()
        except InputError as error:
            refusal = str(error)  # shown through the job, so that no earlier answer overtakes it
            self._checking.start(lambda: refusal, self._refuse)
        else:
            self._checking.start(
                partial(Outlook.of, self.store, study, destination), self._accept, self._refuse
            )

    def _accept(self, outlook: Outlook) -> None:
        self.outlook = outlook
        specs = [plan.spec for plan in outlook.plans]
        self.form.mark_wrong("")
        self.form.follow(outlook.plans)
        self.verdict.caption(plain(outlook.summary(), "$success"))
        command = _command(outlook.study, outlook.destination)
        lines = [plain(command), *map(muted, outlook.notes())]
        self.command.update(Content("\n").join(lines))
        if is_local(specs[0].dataset):
            self.dataset.show(specs[0].dataset, columns=specs[0].columns)
            self.preview.show(specs)
        else:
            self.dataset.show(None, "Not here yet. Launching downloads it.")
            self.preview.show([])

    def _refuse(self, message: str) -> None:
        self.outlook = None
        named = message.split()[0].rstrip(":")
        self.form.mark_wrong(named if named in self.form.texts else self._edited)
        self.verdict.caption(plain("Cannot launch", "$error"))
        self.command.update(plain(message, "$error"))
        if self._edited == "dataset":
            self.dataset.show(None)
            self.preview.show([])

    def on_descendant_focus(self) -> None:
        self._explain()

    def _explain(self) -> None:
        self.hint.update(muted(self.form.help_for(self.focused)), layout=False)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        def offer(options: dict[str, str]) -> None:
            self.ask(Pick("Datasets", options, free=True), choose)

        def choose(name: str) -> None:
            event.input.value = name

        if event.input.name == "dataset":
            self.do(_datasets, offer)
        else:
            self.focus_next()

    def _order(self) -> tuple[runner.Study, runner.Destination | None] | None:
        try:
            return self.form.study(), self.form.destination()
        except InputError as error:
            self.app.notify(str(error), severity="error")
            return None

    def action_launch(self) -> None:
        if order := self._order():
            self._launch(*order)

    def _launch(self, study: runner.Study, destination: runner.Destination | None) -> None:
        def progress(event: Event) -> None:
            if isinstance(event, Stage):
                done = f" {event.done / event.total:.0%}" if event.total else ""
                self.app.call_from_thread(self.verdict.caption, foot=event.name + done)

        def queue() -> runner.Submission:
            planned = runner.plan_study(study, progress=progress)
            return runner.sweep(self.store, study, planned, destination=destination)

        def queued(submission: runner.Submission) -> None:
            self.verdict.caption(foot="")
            if old := len(submission.ids) - len(submission.queued):
                self.app.notify(f"Not repeated: {counted(old, 'run')} already made.")
            self.workbench.watch_runs(submission.ids)

        def failed(message: str) -> None:
            self.verdict.caption(foot="")
            self.app.notify(message, severity="error", timeout=15)

        if not self._launching.busy:
            self.verdict.caption(foot="launching…")
            self._launching.start(queue, queued, failed)

    def action_save(self) -> None:
        def write(study: runner.Study, path: Path, force: bool) -> None:
            Outlook.of(self.store, study)  # refuses a study that could not run
            runner.write_study(study, path, force)

        if order := self._order():
            study, hint = order[0], "A TOML file, for `workbench sweep`."
            self.save(
                "Save the study", hint, f"{study.name or 'study'}.toml", partial(write, study)
            )

    def action_open(self) -> None:
        def offer(titles: dict[str, str]) -> None:
            self.ask(Pick("Run a study", titles, free=True), read)

        def read(name: str) -> None:
            self.do(
                lambda: Outlook.of(self.store, runner.read_study(name), self.form.destination()),
                ask,
            )

        def ask(outlook: Outlook) -> None:
            about = outlook.study.metadata.get("title", "")
            message = "\n".join(filter(None, [about, outlook.summary(), *outlook.notes()[:5]]))
            launch = partial(self._launch, outlook.study, outlook.destination)
            self.confirm(f"Run {outlook.study.name}?", message, launch)

        self.do(runner.built_in_studies, offer)

    def action_copy(self) -> None:
        if order := self._order():
            self.app.copy_to_clipboard(_command(*order))
            self.app.notify("Sent the command to the terminal's clipboard.")


def _command(study: runner.Study, destination: runner.Destination | None) -> str:
    return runner.command_line(study, destination.flags() if destination else ())


def _datasets() -> dict[str, str]:
    return {
        one.name: dotted("download" * (not one.local), one.summary).plain for one in list_datasets()
    }
