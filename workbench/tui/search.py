"""The box that filters runs. Its text is the app's, so every page sees the same runs."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, Static

from workbench.tui.page import Page
from workbench.tui.widgets.text import plain

HINT = "Filter, as in algo:rdt"


class SearchBar(Horizontal):
    """With a line of status to its right."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "screen.back", show=False)]

    def __init__(self, page: Page) -> None:
        super().__init__()
        self.page = page
        self.box = Input(page.workbench.search, HINT, compact=True)
        self.status = Static(classes="status")
        self._status = Content()

    def compose(self) -> ComposeResult:
        yield Static(plain("/", "bold $primary"), classes="slash")
        yield self.box
        yield self.status

    def show(self, status: Content) -> None:
        if self.box.value != self.page.workbench.search and not self.box.has_focus:
            self.box.value = self.page.workbench.search
        if not status.is_same(self._status):
            self._status = status
            self.status.update(status, layout=False)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value != self.page.workbench.search:
            self.page.workbench.search = event.value
            self.page.update_page()

    def on_input_submitted(self) -> None:
        self.page.action_back()
