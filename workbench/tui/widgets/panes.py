"""Framed parts of a page."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget

from workbench.tui.widgets.text import plain


class Pane(Vertical):
    """A frame that lights up while the focus is inside, and can fill the screen."""

    ALLOW_MAXIMIZE = True

    def __init__(self, *children: Widget, title: str = "", id: str | None = None) -> None:
        super().__init__(*children, id=id)
        self._edges: dict[str, Content] = {}
        self.caption(title)

    def caption(
        self, title: Content | str | None = None, foot: Content | str | None = None
    ) -> None:
        """Set the text in the top or the bottom edge."""
        for edge, text in (("border_title", title), ("border_subtitle", foot)):
            content = plain(text) if isinstance(text, str) else text
            # Setting an edge repaints the whole pane, so it is left alone if nothing changed.
            if content is not None and not content.is_same(self._edges.get(edge, Content())):
                self._edges[edge] = content
                setattr(self, edge, content)


class TabbedPane(Pane):
    """A pane with the names of several views in its top edge. Its owner shows the chosen one."""

    @dataclass
    class Switched(Message):
        view: str

    def __init__(self, *children: Widget, views: Sequence[str], id: str | None = None) -> None:
        super().__init__(*children, id=id)
        self.views: Sequence[str] = ()
        self.view = views[0]
        self.offer(views)

    def offer(self, views: Sequence[str]) -> None:
        if views != self.views:
            self.views = views
            self.switch(self.view if self.view in views else views[0])

    def switch(self, view: str) -> None:
        changed, self.view = view != self.view, view
        tabs = (
            plain(name, "bold $primary" if name == view else "not bold $muted").stylize(
                Style.from_meta({"@click": f"switch({name!r})"})
            )
            for name in self.views
        )
        self.caption(plain(" ─ ", "not bold $rule").join(tabs))
        if changed:
            self.post_message(self.Switched(view))

    def step(self, by: int) -> None:
        self.switch(self.views[(self.views.index(self.view) + by) % len(self.views)])

    def action_switch(self, view: str) -> None:
        self.switch(view)
