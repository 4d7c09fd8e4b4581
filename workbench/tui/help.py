"""The `?` screen, made from the same bindings as the footer and the palette."""

from collections.abc import Iterator
from inspect import cleandoc
from itertools import groupby
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.dom import DOMNode
from textual.widgets import Static

from workbench.tui.dialogs import Dialog
from workbench.tui.page import Page
from workbench.tui.widgets.text import plain

KEY_WIDTH = 12


def own_bindings(node: DOMNode) -> Iterator[Binding]:
    """Those that this app declares for the node, without Textual's for scrolling and editing."""
    for kind in type(node).__mro__:
        if kind.__module__.startswith(__package__):
            yield from (each for each in vars(kind).get("BINDINGS", ()) if each.description)


class Help(Dialog[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "dismiss", "Close")]

    def __init__(self, page: Page) -> None:
        super().__init__(f"Help: {page.TITLE}")
        self.page = page

    def compose(self) -> ComposeResult:
        about = cleandoc(self.page.HELP or "").replace("\n\n", "\0").replace("\n", " ")
        with self.frame("↑↓ scroll · esc close"), VerticalScroll():
            yield Static(Content(about.replace("\0", "\n\n")))
            yield Static(Content("\n").join(self._keys()))

    def _keys(self) -> Iterator[Content]:
        widgets = {type(widget): widget for widget in self.page.query()}
        for node in (self.page, *widgets.values(), self.app):
            if bindings := list(own_bindings(node)):
                yield Content("\n") + plain(node.BINDING_GROUP_TITLE or self.page.TITLE, "bold")
            for text, same in groupby(bindings, lambda each: each.tooltip or each.description):
                keys = " ".join(
                    self.app.get_key_display(each) for each in Binding.make_bindings(same)
                )
                yield plain(keys.ljust(KEY_WIDTH), "$primary") + " " + plain(text)
