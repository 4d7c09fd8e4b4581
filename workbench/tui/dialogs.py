"""Questions that are asked in front of a page."""

from collections.abc import Mapping
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from workbench.tui.widgets.panes import Pane
from workbench.tui.widgets.table import Column, Table
from workbench.tui.widgets.text import muted, paragraphs


class Dialog[Answer](ModalScreen[Answer | None]):
    """Escape dismisses it with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, heading: str, message: str = "") -> None:
        super().__init__()
        self.heading, self.message = heading, message

    def frame(self, keys: str) -> Pane:
        message = [Static(paragraphs(self.message), classes="message")] if self.message else []
        pane = Pane(*message, title=self.heading)
        pane.caption(foot=keys)
        return pane


class Confirm(Dialog[bool]):
    """Enter alone declines."""

    AUTO_FOCUS = "#no"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n", "dismiss", "No"),
        Binding("left,right", "app.focus_next", "Other button"),
    ]

    def compose(self) -> ComposeResult:
        with self.frame("y yes · n no"), Horizontal(classes="buttons"):
            yield Button("Yes", "error", id="yes", compact=True)
            yield Button("No", id="no", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")


class Ask(Dialog[list[str]]):
    """A line of text for each of `fields`, which maps labels to first values."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", "Next field"),
        Binding("up", "app.focus_previous", "Previous field"),
    ]

    def __init__(self, heading: str, fields: Mapping[str, str], message: str = "") -> None:
        super().__init__(heading, message)
        self.fields = fields

    def compose(self) -> ComposeResult:
        with self.frame("enter accept · esc cancel"):
            for label, value in self.fields.items():
                with Horizontal(classes="field"):
                    yield Static(muted(label), classes="label")
                    yield Input(value, compact=True)

    def on_input_submitted(self) -> None:
        self.dismiss([field.value.strip() for field in self.query(Input)])


class Pick(Dialog[str]):
    """One of `options`, which maps names to descriptions. Typing narrows them."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", "Next"),
        Binding("up", "move(-1)", "Previous"),
    ]

    def __init__(self, heading: str, options: Mapping[str, str], free: bool = False) -> None:
        """With `free`, text that matches no option is an answer too, such as a path."""
        super().__init__(heading)
        self.options, self.free = options, free
        self.table: Table[str] = Table()
        self.table.can_focus = False

    def compose(self) -> ComposeResult:
        with self.frame("enter choose · esc cancel"):
            yield Input(
                placeholder="Search, or give a path" if self.free else "Search", compact=True
            )
            yield self.table

    def on_mount(self) -> None:
        self.table.styles.height = min(len(self.options), 14) + 1
        about = Column[str]("", lambda name: muted(self.options.get(name, "")), width=10, grow=True)
        self.table.show(list(self.options), [Column("", str), about])

    def on_input_changed(self, event: Input.Changed) -> None:
        words = event.value.casefold().split()
        found = [name for name in self.options if all(word in name.casefold() for word in words)]
        self.table.show(found or [event.value.strip()] * self.free)
        self.table.move_to(0)

    def action_move(self, rows: int) -> None:
        self.table.action_move(rows)

    @on(Input.Submitted)
    @on(Table.Clicked)
    def _choose(self) -> None:
        if self.table.current:
            self.dismiss(self.table.current)
