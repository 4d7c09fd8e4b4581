import base64
import csv
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from tests.made_up_runs import HOSTILE_NAME
from workbench.analysis.views import KINDS
from workbench.cli import compare


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture
def results(made_up):
    for algo, scores in {"dt": [10, 20, 30], "rdt": [40, 41, 42]}.items():
        for seed, score in enumerate(scores):
            made_up(algo=algo, seed=seed, score=score, corrupt="state:random", reports=1)


def test_the_table_and_its_aggregates(cli, results):
    lines = [" ".join(line.split()) for line in cli("compare").out.splitlines()]
    assert "hopper-replay state:random final score 20.0 ± 24.8 (3) 41.0 ± 2.5 (3)" in lines
    assert "rdt score 1 3 41.0 [40.0, 42.0] 1.00 [1.00, 1.00]" in lines


def test_json_and_filters(cli, results):
    answer = cli("compare", "1-5", "--where", "seed=0,1", "--published", "--json").json
    dt, rdt = answer["groups"]
    assert (dt["method"], dt["n"], dt["mean"], dt["runs"]) == ("dt", 2, 15, [1, 2])
    assert (rdt["interval_over"], rdt["published_mean"]) == ("seeds", 40.0)
    assert answer["aggregates"][1]["probability_of_improvement"]["value"] == 1
    assert answer["differences"]["algo"] == ["dt", "rdt"]


def test_an_empty_database_says_what_to_do(cli, tmp_path):
    assert (cli("compare").status, cli("compare", "--json").json["groups"]) == (0, [])
    assert "workbench demo" in cli("compare").err
    assert cli("report", "--out", tmp_path / "r.html").status == 2


def test_each_format_holds_the_figures(cli, results, tmp_path):
    for name in ("a.csv", "a.md", "a.tex", "a.json"):
        assert cli("compare", "--out", tmp_path / name).status == 0
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [(row["method"], float(row["mean"])) for row in rows] == [("dt", 20), ("rdt", 41)]
    assert "| 20.0 ± 24.8 (3) | **41.0 ± 2.5 (3)** |" in (tmp_path / "a.md").read_text()
    assert (
        r"& 20.0 $\pm$ 24.8 (3) & \textbf{41.0 $\pm$ 2.5 (3)} \\"
        in (tmp_path / "a.tex").read_text()
    )
    assert json.loads((tmp_path / "a.json").read_text()) == cli("compare", "--json").json

    curves = cli("compare", "--algo", "dt", "--show", "curves", "--format", "csv").out
    assert [row["x"] for row in csv.DictReader(io.StringIO(curves))] == [
        "200",
        "400",
        "600",
        "800",
        "1000",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["compare", "--show", "curvs"], "Did you mean 'curves'"),
        (["compare", "--against", "raet"], "Did you mean 'rate'"),
        (["compare", "--baseline", "bc"], "Unknown baseline 'bc'"),
        (["compare", "--show", "perturbation"], "nothing to show"),
        (["compare", "--out", "a.xlsx"], "End it in .csv"),
        (["compare", "--out", "absent/a.csv"], "no folder"),
        (["compare", "--out", "mine.csv"], "--force"),
        (["report", "--out", "mine.html"], "--force"),
        (["report", "--out", "a.pdf"], "a.html"),
        (["report", "--out", "a.html", "--show", "gap"], "nothing to show"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(
    arguments, cause, cli, results, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in ("mine.csv", "mine.html"):
        (tmp_path / name).write_text("precious")
    printed = cli(*arguments)
    assert (printed.status, cause in printed.err) == (2, True), printed.err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"] * 2


def test_a_report_stands_alone(cli, results, tmp_path):
    out = tmp_path / "my report.html"
    written = cli("report", "--out", out, "--figures", "png", "--figures", "pdf", "--json").json
    page = Page(out.read_text())
    assert {"Results", "Learning curves", "Provenance", "41.0 ± 2.5 (3)", "made up"} <= {
        *page.texts
    }
    links = [
        value for _, given in page.tags for key, value in given.items() if key in ("src", "href")
    ]
    images = [link.removeprefix("data:image/png;base64,") for link in links if link[0] != "#"]
    assert [Image.open(io.BytesIO(base64.b64decode(each))).format for each in images] == ["PNG"] * 2

    files = sorted((tmp_path / "my report-figures").iterdir())
    assert sorted(written["figures"]) == list(map(str, files))
    assert [(file.name, file.read_bytes()[1:4]) for file in files[2:]] == [
        ("02-learning-curves.pdf", b"PDF"),
        ("02-learning-curves.png", b"PNG"),
    ]


def test_a_hostile_name_is_only_text(cli, made_up, tmp_path):
    made_up(
        name=HOSTILE_NAME,
        dataset="=cmd|$\\frac{$_x",
        study="<b>",
        label="_a|b $\\oops$ <img src=x>",
    )
    shown = ["compare", "--study", "<b>", "--show", "runs"]
    assert HOSTILE_NAME in cli(*shown).out

    markdown = (
        MarkdownIt("commonmark").enable("table").render(cli(*shown, "--format", "markdown").out)
    )
    assert cli("report", "--study", "<b>", "--out", tmp_path / "r.html").status == 0
    for page in map(Page, [markdown, (tmp_path / "r.html").read_text()]):
        assert {HOSTILE_NAME, "_a|b $\\oops$ <img src=x>"} <= {*page.texts}
        assert not any(
            tag in ("script", "b") or given.get("src") == "x" for tag, given in page.tags
        )

    latex = cli(*shown, "--format", "latex").out
    assert r"{[}bold{]}\textless{}script\textgreater{}=1+1\textquotesingle{}; -{}-" in latex
    assert r"=cmd\textbar{}\$\textbackslash{}frac\{\$\_x" in latex

    [row] = csv.DictReader(io.StringIO(cli("compare", "--format", "csv").out))
    assert (row["names"], row["dataset"]) == (HOSTILE_NAME, "'=cmd|$\\frac{$_x")


def test_comparing_imports_nothing_heavy(results):
    command = [sys.executable, "-X", "importtime", "-m", "workbench", "compare"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "workbench.analysis.scores" in imports
    assert not re.findall(r"\| +(torch|matplotlib|optuna|gymnasium|scipy\.stats)$", imports, re.M)


def test_the_help_and_the_manual_name_every_table_and_figure(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "compare.md").read_text(encoding="utf-8")
    helped = re.findall(r"[a-z-]+", compare.Show.__metadata__[0].help)
    assert [kind for kind in KINDS if f"`{kind}`" not in manual] == []
    assert [kind for kind in KINDS if kind not in helped] == ["against"]


def test_an_unset_environment_is_told_from_none(cli, made_up):
    made_up(), made_up(env="none")
    rows = cli("compare", "--show", "settings", "--json").json["shown"][0]["rows"]
    assert [row["Value"] for row in rows] == ["none", "unset"]


def test_a_terminal_that_lacks_a_character_gets_its_code(cli, made_up, monkeypatch):
    made_up(seed=0), made_up(seed=1)
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", terminal)
    assert cli("compare").status == 0
    assert rb"50.0 \xb1 0.0 (2)" in terminal.buffer.getvalue()
