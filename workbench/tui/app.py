"""The app: its pages, the runs that they all show, and the keys that work everywhere."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import BUILTIN_THEMES

from workbench import runner
from workbench.store import Filter, Run, Store, Watcher
from workbench.tui.help import Help, own_bindings
from workbench.tui.jobs import Job
from workbench.tui.page import PAGES, Page
from workbench.tui.themes import DARK, LIGHT

POLL_SECONDS = 1.0


class Workbench(App[None]):
    TITLE = "RDT Workbench"
    CSS_PATH = "app.tcss"
    BINDING_GROUP_TITLE = "Everywhere"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(f"{key},f{key}", f"show('{name}')", f"Go to {entry.title}", show=False)
            for key, (name, entry) in enumerate(PAGES.items(), 1)
        ),
        Binding("ctrl+p", "command_palette", "Search the commands", show=False, priority=True),
        Binding("question_mark", "help", "Help", show=False),
        Binding("t", "switch_theme", "Switch between the dark and light themes", show=False),
        Binding("q,ctrl+q", "quit", "Quit; runs carry on", show=False),
    ]

    def __init__(self, watch: Sequence[int] = (), loaded: Callable[[], object] = bool) -> None:
        """`loaded` is called once every page is ready."""
        super().__init__()
        self._loaded = loaded
        self.store = Store()
        self._watcher = Watcher(self.store)
        self._watcher.refresh()
        self._polling, self._tending = Job(self), Job(self)
        self._trouble = ""

        # What the pages share.
        self.runs = self._watcher.runs
        self.selected = list(watch)
        self.current = next(iter(watch), None)  # the id of the run under the cursor
        self.search = ""
        self.cloned: Run | None = None  # for the New page to take up

        self.animation_level = "none"  # each frame would cross the user's SSH connection
        self._theme_file = self.store.home / "theme"
        for theme in (DARK, LIGHT):
            self.register_theme(theme)
        self.theme = DARK.name
        with suppress(OSError):
            if self._theme_file.read_bytes().strip() == LIGHT.name.encode():
                self.theme = LIGHT.name
        for name in BUILTIN_THEMES:
            self.unregister_theme(name)

    def on_mount(self) -> None:
        self.push_screen(self._page("runs"))
        self.set_interval(POLL_SECONDS, self.poll)
        self.screen.call_after_refresh(self._warm_up)

    def _page(self, name: str) -> str:
        """Build the page if this is its first use."""
        if not self.is_screen_installed(name):
            self.install_screen(resolve_name(PAGES[name].page)(name), name)
        return name

    def _warm_up(self) -> None:
        """After the first frame, import and mount the other pages, so that they open at once."""
        self.poll()
        Job(self).start(
            lambda: [resolve_name(entry.page) for entry in PAGES.values()],
            lambda _: self.run_worker(self._mount_pages()),
            lambda _: self._loaded(),  # the page that failed says why when it is opened
        )

    async def _mount_pages(self) -> None:
        for name in PAGES:
            # Textual has no public way to mount a screen without showing it.
            _, mounting = self._get_screen(self._page(name))
            await mounting
        self._loaded()

    @property
    def page(self) -> Page | None:
        """The page in view, or behind the dialog in view."""
        return next((one for one in self.screen_stack if isinstance(one, Page)), None)

    @property
    def revision(self) -> int:
        """Rises with every change to the database."""
        return self._watcher.revision

    def poll(self) -> None:
        self._polling.start(self._watcher.refresh, self._polled, self._warn_once)
        if any(run.live for run in self.runs.values()):
            self._tending.start(lambda: runner.tend(self.store), bool, self._warn_once)

    def _polled(self, changed: set[int]) -> None:
        self.runs = self._watcher.runs
        if (page := self.page) and page.is_mounted:
            if changed:
                page.runs_changed()
            page.tick()

    def _warn_once(self, message: str) -> None:
        if message != self._trouble:
            self._trouble = message
            self.notify(message, severity="error", timeout=30)

    def found(self) -> list[Run]:
        """The runs that pass the filter, oldest first."""
        runs = self.runs.values()
        return Filter.parse(self.search).apply(runs) if self.search else list(runs)

    def selection(self) -> list[Run]:
        return [self.runs[run_id] for run_id in self.selected if run_id in self.runs]

    def watch_runs(self, ids: Sequence[int]) -> None:
        """Go to the Runs page, with just these selected."""
        self._watcher.refresh()
        self.runs = self._watcher.runs
        self.selected, self.current, self.search = list(ids), ids[0], ""
        self.action_show("runs")

    def notify(self, message: str, **options: Any) -> None:
        """Messages quote users' text, so none is markup."""
        options["markup"] = False
        super().notify(message, **options)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Every key of the page and of the app, by name."""
        for node in (screen, self):
            for binding in own_bindings(node):
                name = binding.action.partition("(")[0]
                if name != "command_palette" and node.check_action(name, ()):
                    key = self.get_key_display(next(iter(Binding.make_bindings([binding]))))
                    run = partial(self.run_action, binding.action, node)
                    yield SystemCommand(binding.tooltip or binding.description, f"Key: {key}", run)
        yield SystemCommand(
            "Save a screenshot", "As SVG", lambda: self.set_timer(0.1, self.deliver_screenshot)
        )

    def action_show(self, page: str) -> None:
        if self.page and self.page.name == page:
            self.page.runs_changed()
        elif self.page:
            while self.screen is not self.page:  # a launch may end while a dialog is open
                self.pop_screen()
            self.switch_screen(self._page(page))

    def action_help(self) -> None:
        if isinstance(self.screen, Page):
            self.push_screen(Help(self.screen))

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name
        with suppress(OSError):
            self._theme_file.write_text(self.theme)
