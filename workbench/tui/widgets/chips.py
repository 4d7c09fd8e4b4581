"""A row of options, of which one or several are chosen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget

from workbench.tui.widgets.text import plain

UNBROKEN = "\N{BRAILLE PATTERN BLANK}"  # lines wrap at every kind of space, and this is none


class Chips(Widget, can_focus=True):
    """At least one option is always chosen."""

    ALLOW_MAXIMIZE = False
    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = "Options"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "move(1)", "Next option", show=False),
        Binding("left", "move(-1)", "Previous option", show=False),
        Binding("space", "flip", "Add", tooltip="Add this option, or take it away"),
        Binding("enter", "only", "Only", tooltip="Choose this option alone"),
    ]

    cursor = reactive(0)

    @dataclass
    class Changed(Message):
        chips: Chips

        @property
        def control(self) -> Chips:
            return self.chips

    def __init__(
        self, options: Mapping[str, str], chosen: Iterable[str], several: bool, id: str
    ) -> None:
        """`options` maps each name to a line of help."""
        super().__init__(id=id)
        self.options = dict(options)
        self.chosen = list(chosen)
        self.several = several

    @property
    def current(self) -> str:
        return list(self.options)[self.cursor]

    def choose(self, names: Iterable[str]) -> None:
        """A name that is not yet an option becomes one."""
        wanted = list(names)
        self.options |= {name: "" for name in wanted if name not in self.options}
        if wanted:
            self.chosen = [name for name in self.options if name in wanted]
            self.refresh(layout=True)
            self.post_message(self.Changed(self))

    def render(self) -> Content:
        chips = []
        for index, name in enumerate(self.options):
            chosen = name in self.chosen
            box = ("□■" if self.several else "○●")[chosen]
            style = "bold $primary" if chosen else "$muted"
            if self.has_focus and index == self.cursor:
                style += " on $cursor"
            chip = plain(f"{box} {name}".replace(" ", UNBROKEN), style)
            chips.append(chip.stylize(Style.from_meta({"option": index})))
        return Content(" ").join(chips)

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("option")) is not None:
            self.cursor = index
            self.action_flip()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.several or action not in ("flip", "only")

    def action_move(self, step: int) -> None:
        self.cursor = (self.cursor + step) % len(self.options)
        if not self.several:
            self.action_only()

    def action_flip(self) -> None:
        self.choose({*self.chosen} ^ {self.current} if self.several else [self.current])

    def action_only(self) -> None:
        self.choose([self.current])
