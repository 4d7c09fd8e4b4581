"""What the app's pages share: their bars, their dialogs, and news of the runs."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from rdt.files import full_path
from workbench.store import Store
from workbench.tui.bars import KeyBar, TopBar
from workbench.tui.dialogs import Ask, Confirm
from workbench.tui.jobs import Job
from workbench.tui.widgets.panes import Pane

if TYPE_CHECKING:
    from workbench.tui.app import Workbench


class Entry(NamedTuple):
    title: str
    page: str  # "module:Class", imported when it is first needed


PAGES = {
    "new": Entry("New", "workbench.tui.new.page:NewPage"),
    "runs": Entry("Runs", "workbench.tui.runs.page:RunsPage"),
    "compare": Entry("Compare", "workbench.tui.compare:ComparePage"),
    "corrections": Entry("Corrections", "workbench.tui.corrections:CorrectionsPage"),
    "database": Entry("Database", "workbench.tui.database:DatabasePage"),
    "tuning": Entry("Tuning", "workbench.tui.tuning:TuningPage"),
    "audit": Entry("Audit", "workbench.tui.audit:AuditPage"),
}


class Page(Screen[None]):
    """A page lays out its `body`, and brings it up to date in `update_page`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back", show=False, tooltip="Leave a text box, or a full screen"),
        Binding("m", "fill", "Maximise", show=False, tooltip="Fill the screen with this pane"),
    ]
    ALLOW_IN_MAXIMIZED_VIEW = "Bar"

    def __init__(self, name: str) -> None:
        super().__init__(name=name)
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
        self.VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall"), (44, "-very-tall")]
        self.workbench = cast("Workbench", self.app)
        self.store: Store = self.workbench.store
        self.top_bar = TopBar({key: entry.title for key, entry in PAGES.items()}, name)
        self._styled_for = self.app.theme

    def compose(self) -> ComposeResult:
        yield self.top_bar
        yield from self.body()
        yield KeyBar()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def update_page(self) -> None:
        """Called when the page comes into view and, while it is, when any run has changed."""

    def tick(self) -> None:
        """Called every second while the page is in view."""

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # Restyling every widget is slow, and only another theme calls for it.
        event.refresh_styles, self._styled_for = self._styled_for != self.app.theme, self.app.theme
        self.runs_changed()

    def runs_changed(self) -> None:
        self.top_bar.count(self.workbench.runs.values())
        self.update_page()

    def do[Result](
        self, work: Callable[[], Result], then: Callable[[Result], object] | str = ""
    ) -> None:
        """Change something, in the background. `then` may be what to tell the user afterwards."""

        def done(result: Result) -> None:
            self.workbench.poll()
            if callable(then):
                then(result)
            elif then:
                self.app.notify(then)

        Job(self).start(work, done)

    def confirm(self, question: str, message: str, then: Callable[[], object]) -> None:
        self.app.push_screen(Confirm(question, message), lambda yes: _if(yes, then))

    def ask(self, dialog: Screen, then: Callable[..., object]) -> None:
        """Call `then` with the dialog's answer, unless it is cancelled."""
        self.app.push_screen(dialog, lambda answer: _if(answer is not None, lambda: then(answer)))

    def save(
        self, heading: str, hint: str, name: str, write: Callable[[Path, bool], object]
    ) -> None:
        """Ask for a path and call `write(path, force)`. Only a yes overwrites what is there."""

        def start(path: Path, force: bool) -> None:
            self.do(lambda: write(path, force), f"Wrote {path}")

        def named(answers: list[str]) -> None:
            path = Path(answers[0] or name)
            self.do(lambda: _locate(path), located)

        def located(found: tuple[Path, bool]) -> None:
            path, exists = found
            if exists:
                self.confirm("Replace it?", f"{path} exists.", lambda: start(path, True))
            else:
                start(path, False)

        self.ask(Ask(heading, {"Path": name}, hint), named)

    def action_fill(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            # Textual would look for the pane too, but only from a widget that can itself fill.
            for node in self.focused.ancestors_with_self:
                if isinstance(node, Pane):
                    self.maximize(node, container=False)
                    return

    def action_back(self) -> None:
        self.set_focus(self.resting_place())

    def resting_place(self) -> Widget | None:
        """Where Escape sends the focus: somewhere that letters and digits are commands."""
        return next((one for one in self.focus_chain if not isinstance(one, Input)), None)


def _if(condition: object, then: Callable[[], object]) -> None:
    if condition:
        then()


def _locate(path: Path) -> tuple[Path, bool]:
    path = full_path(path)
    return path, path.exists()
