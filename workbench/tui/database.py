"""The database: its tables, their schema, and a box for SQL that can only read."""

from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from workbench.store import Answer, Relation, query, relations
from workbench.tui.jobs import Job
from workbench.tui.page import Page
from workbench.tui.widgets.panes import Pane, TabbedPane
from workbench.tui.widgets.table import Column, Table
from workbench.tui.widgets.text import muted, paragraphs, plain
from workbench.wording import counted

MOST_ROWS = 1000
LONGEST_QUERY_SECONDS = 60
LONGEST_CELL = 500  # characters


class DatabasePage(Page):
    TITLE = "Database"
    HELP = """
        Everything is in one SQLite file, which pandas, Datasette and sqlite3 open too:
        `workbench db path` prints where. The schema's comments explain each column.

        The SQL box can only read. It shows the first 1,000 rows; `workbench db query` gives all.
        A query stops after a minute, or when you start another. Up and down recall earlier ones.
    """
    AUTO_FOCUS = "#relations Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "sql", "SQL", tooltip="Write a query"),
        Binding("right_square_bracket", "view(1)", "Rows or schema", tooltip="Rows, or the schema"),
        Binding("left_square_bracket", "view(-1)", show=False),
        Binding("r", "again", "Run again", tooltip="Run the query again"),
        Binding("up", "recall(-1)", show=False),
        Binding("down", "recall(1)", show=False),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.relations: Table[Relation] = Table()
        self.sql = Input(placeholder="select * from results", compact=True, select_on_focus=False)
        self.rows: Table[tuple[Any, ...]] = Table()
        self.problem = Static(id="problem")
        self.schema = Static()
        self.schema_view = VerticalScroll(self.schema, can_maximize=False)
        self.schema_view.display = self.problem.display = False
        self.result = TabbedPane(
            self.problem, self.rows, self.schema_view, views=("Rows", "Schema"), id="result"
        )
        self._history: list[str] = []
        self._recalled = 0
        self._asked = object()  # a query is cancelled when this is no longer its own
        self._away = True
        self._job = Job(self)

    def body(self) -> ComposeResult:
        with Horizontal():
            yield Pane(self.relations, title="Tables", id="relations")
            with Vertical():
                yield Pane(self.sql, title="SQL, read-only", id="sql")
                yield self.result

    def on_mount(self) -> None:
        found = sorted(relations(self.store), key=lambda relation: relation.kind != "view")
        self.relations.show(found, [Column("", _name, 10, grow=True)])
        self._browse()

    def on_screen_suspend(self) -> None:
        if self.workbench.page is not self:
            self._asked, self._away = object(), True

    def update_page(self) -> None:
        """Coming into view, a table is read again. A user's own query may be slow, so it is not."""
        away, self._away = self._away, False
        relation = self.relations.current
        if away and relation and self.sql.value == _whole(relation):
            self.action_again()

    @on(Table.Moved, "#relations Table")
    def _browse(self) -> None:
        if relation := self.relations.current:
            self.schema.update(paragraphs(relation.sql).highlight_regex("--.*", style="$muted"))
            self.sql.value = _whole(relation)
            self.sql.cursor_position = len(self.sql.value)
            self.action_again()

    @on(Table.Chosen, "#relations Table")
    def _enter(self) -> None:
        (self.rows if self.rows.display else self.schema_view).focus()

    def on_input_submitted(self) -> None:
        self._history = [*(sql for sql in self._history if sql != self.sql.value), self.sql.value]
        self._recalled = len(self._history) - 1
        self.result.switch("Rows")
        self.action_again()

    def action_again(self) -> None:
        sql = self.sql.value
        self._asked = asked = object()
        self.result.caption(foot="running…")

        def run() -> Answer:
            return query(
                self.store,
                sql,
                limit=MOST_ROWS,
                seconds=LONGEST_QUERY_SECONDS,
                cancelled=lambda: self._asked is not asked,
            )

        def answered(answer: Answer) -> None:
            size = "the first " * answer.truncated + counted(len(answer.rows), "row")
            self.result.caption(foot=size)
            self._show(answer, "")

        def failed(message: str) -> None:
            self.result.caption(foot="")
            self._show(Answer([], [], False), message)

        self._job.start(run, answered, failed)

    def _show(self, answer: Answer, problem: str) -> None:
        def column(index: int, title: str) -> Column[tuple[Any, ...]]:
            numeric = any(isinstance(row[index], int | float) for row in answer.rows[:20])
            return Column(title, lambda row: _cell(row[index]), right=numeric)

        self.rows.show(answer.rows, [column(*each) for each in enumerate(answer.columns)], cursor=0)
        self.rows.scroll_home(animate=False)
        self.problem.update(plain(problem, "$error"))
        self.problem.display = bool(problem)

    def on_tabbed_pane_switched(self, event: TabbedPane.Switched) -> None:
        focused = self.result.has_focus_within
        self.rows.display, self.schema_view.display = event.view == "Rows", event.view == "Schema"
        if focused:
            self._enter()

    def action_sql(self) -> None:
        self.minimize()
        self.sql.focus()

    def action_view(self, step: int) -> None:
        self.result.step(step)

    def action_recall(self, step: int) -> None:
        if self.sql.has_focus and self._history:
            if self.sql.value == self._history[self._recalled]:
                self._recalled = max(min(self._recalled + step, len(self._history) - 1), 0)
            self.sql.value = self._history[self._recalled]
            self.sql.cursor_position = len(self.sql.value)


def _whole(relation: Relation) -> str:
    return f"select * from {relation.name}"


def _name(relation: Relation) -> Content:
    return plain(relation.name) + muted(" view" * (relation.kind == "view"))


def _cell(value: Any) -> Content:
    if value is None:
        return muted("null")
    return plain(f"{value:.6g}" if isinstance(value, float) else str(value)[:LONGEST_CELL])
