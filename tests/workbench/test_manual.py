"""The manual's pages on the application say what the code does."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer

from workbench import runner
from workbench.cli.commands import app
from workbench.runner import launching
from workbench.store import query, relations

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_the_references_are_current():
    for name, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        assert page(name) == text, "Run: python docs/generate.py"


def test_every_example_query_finds_rows(store, made_up):
    made_up(corrupt="action:random"), made_up("failed")
    answers = [query(store, sql) for sql in examples("database.md", "sql")]
    assert [len(answer.rows) for answer in answers] == [1, 20, 5, 1, 2, 1]


def test_every_table_and_view_is_described(store):
    assert [
        one.name for one in relations(store) if f"`{one.name}`" not in page("database.md")
    ] == []


def test_the_example_studies_have_as_many_runs_as_is_said(tmp_path):
    sizes = []
    for text in examples("studies.md", "toml"):
        (tmp_path / "example.toml").write_text(text, encoding="utf-8")
        study = runner.override(runner.read_study(tmp_path / "example.toml"), {"env": "none"})
        sizes.append(str(len(runner.plan_study(study, download=False))))
    assert sizes == re.findall(r"makes (\d+) runs", page("studies.md"))


def test_every_variable_that_a_run_records_is_listed():
    recorded = {*launching.VARIABLES, *launching.current_launch()["variables"]}
    assert [name for name in recorded if f"`{name}`" not in page("runs.md")] == []


@pytest.mark.parametrize("name", ["runs.md", "studies.md", "database.md"])
def test_the_example_commands_parse(name):
    for line in "".join(examples(name, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context(program, words).args == []
