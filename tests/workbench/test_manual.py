"""The manual says what the code does, and its examples work."""

import json
import re
import runpy
import shlex
from functools import partial
from pathlib import Path

import gymnasium
import pytest
import typer

import rdt
from tests.logs import TINY
from workbench import runner
from workbench.cli.commands import app
from workbench.runner import launching
from workbench.store import query, relations

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["../README.md", *sorted(path.name for path in DOCS.glob("*.md"))]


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


def commands(name):
    """The words of each `workbench` command that the page gives in full."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        if re.match(r"workbench [a-z]", line) and not re.search(r" [A-Z]{4,}|\$", line):
            yield shlex.split(line, comments=True)[1:]


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A few episodes of Hopper, which stand in for the reader's. The working folder is empty."""
    monkeypatch.chdir(tmp_path)
    return rdt.load_dataset("hopper-replay").subsample(0.03, seed=0)


@pytest.mark.parametrize("name", PAGES)
def test_the_example_commands_parse(name):
    for words in commands(name):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("workbench", words).args == []


def test_the_example_runs_can_be_planned(log, made_up, cli):
    made_up(name="baseline")
    Path("rates.toml").write_text(examples("studies.md", "toml")[0], encoding="utf-8")
    walked_through = ("../README.md", "logs.md", "extending.md")  # by tests of their own
    for words in (
        words for name in PAGES if name not in walked_through for words in commands(name)
    ):
        if words[0] in ("train", "sweep"):
            for file in filter(re.compile(r".*\.hdf5$").match, words):
                rdt.save_dataset(log, file, force=True)
            printed = cli(*words, "--dry-run", "--force")
            assert printed.status == 0, (words, printed.err)


def test_the_readme_from_training_to_a_policy(log, cli):
    smaller = ["--steps=4", "--set=episodes=1", "--set=evaluations=1", "--set=width=8"]
    for words in commands("../README.md"):
        printed = cli(*words, *smaller * (words[0] == "train"))
        assert printed.status == 0, (words, printed.err)
    assert all(group["n"] == 2 for group in cli("compare", "--json").json["groups"])
    assert "hopper-replay" in Path("report.html").read_text(encoding="utf-8")
    assert rdt.load_policy("my-policy").act([0.0] * 11).shape == (3,)


def test_the_example_programs(log, cli, monkeypatch):
    small = TINY | {"steps": 4, "episodes": 1, "evaluations": 1}
    monkeypatch.setattr(rdt, "train", partial(rdt.train, **small))
    rdt.save_dataset(log, "log.csv")
    cli(*next(words for words in commands("corruption.md") if words[0] == "data"))
    task = json.loads(re.search(r'{"doors.*}', page("four-rooms.md"))[0])

    def run(name, first=0, **names):
        names["rdt"] = rdt
        exec("".join(examples(name, "python")[first:]), names)
        return names

    assert run("python.md")["done"]
    assert run("datasets.md")["data"].episodes == rdt.load_dataset("cartpole.hdf5").episodes == 20
    assert run("corruption.md")["changed"].mean() == pytest.approx(0.3, abs=0.02)
    assert run("audit.md", data=log)["findings"].flags["state"].shape == (log.steps,)
    assert run("logs.md", -1)["data"].steps == rdt.load_dataset("repaired.csv").steps
    rooms = run("four-rooms.md", gymnasium=gymnasium, task=task)["env"].unwrapped
    assert list(rooms.agent_pos) == task["agent"]


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    for target, anchor in re.findall(r"]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page(name)):
        path = (DOCS / name).parent / target if target else DOCS / name
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
