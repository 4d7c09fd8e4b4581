"""The lines at the top and the bottom of every page."""

from collections import Counter
from collections.abc import Iterable, Mapping

from textual import events
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from workbench.store import Run
from workbench.tui.widgets.text import dotted, muted, plain


class Bar(Widget):
    """A line in which a click on a key's name presses that key."""

    ALLOW_SELECT = False

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)


def _clickable(text: Content, key: str) -> Content:
    return text.stylize(Style.from_meta({"key": key}))


def _hint(key: str, shown: str, description: str) -> Content:
    return _clickable(plain(shown, "bold $primary") + f" {description}", key)


class TopBar(Bar):
    """The pages, and how many runs are live."""

    def __init__(self, titles: Mapping[str, str], current: str) -> None:
        super().__init__()
        self._titles, self._current = titles, current
        self._live = (0, 0)

    def count(self, runs: Iterable[Run]) -> None:
        statuses = Counter(run.status for run in runs)
        if self._live != (live := (statuses["running"], statuses["queued"])):
            self._live = live
            self.refresh()

    def render(self) -> Content:
        tabs = Content()
        for number, (name, title) in enumerate(self._titles.items(), 1):
            tab = muted(f" {number} ") + f"{title} "
            if name == self._current:
                tab = plain(tab.plain, "bold $background on $primary")
            tabs += _clickable(tab, f"f{number}")
        named = plain(" RDT Workbench ", "bold") + tabs
        running, queued = self._live
        live = dotted(
            plain(f"{running} running" * bool(running), "$primary"),
            muted(f"{queued:,} queued" * bool(queued)),
        )
        palette, help_ = _hint("ctrl+p", "^p", "Commands"), _hint("question_mark", "?", "Help ")
        for left, *rest in ((named, live, palette, help_), (named, live, help_), (tabs, help_)):
            right = Content("  ").join(rest)
            if (spare := self.size.width - left.cell_length - right.cell_length) > 0:
                break
        return left.pad_right(max(spare, 0)) + right


class KeyBar(Bar):
    """The keys that apply now, as many as fit.

    Textual's own footer mounts a widget for each key on every change of focus, which is slow.
    """

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        hints = {
            binding.action: _hint(key, self.app.get_key_display(binding), binding.description)
            for key, (_, binding, enabled, _) in reversed(self.screen.active_bindings.items())
            if binding.show and enabled
        }
        fitting = list(hints.values())[::-1]
        while sum(hint.cell_length + 2 for hint in fitting) > self.size.width:
            fitting.pop()
        return " " + Content("  ").join(fitting)
