import csv
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import rdt
from workbench import runner

GUIDE = (Path(__file__).parents[3] / "docs" / "logs.md").read_text(encoding="utf-8")
MAPPING = ["--columns", "state==angle,speed", "--columns", "episode=trial"]
SPIKED, LOST = 101, 250  # rows of the file


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """Two interleaved episodes of a smooth swing, with one spike and one lost reading."""
    monkeypatch.chdir(tmp_path)
    times = np.arange(400) // 2
    phases = times / 7 + np.arange(400) % 2
    values = np.column_stack([np.sin(phases), np.cos(phases), np.sin(phases) / 2, np.cos(phases)])
    values += np.random.default_rng(0).normal(0, 0.01, values.shape)
    values[SPIKED, 0], values[LOST, 1] = 40, np.nan
    lines = ["trial,step,=angle,speed,action,reward"]
    for row, (time, own) in enumerate(zip(times, values, strict=True)):
        lines.append(",".join([("left", "@right")[row % 2], str(time), *map(str, own)]))
    Path("rig.csv").write_text("\n".join(lines))
    return Path("rig.csv")


def test_the_flags_the_copy_and_the_summary_agree(cli, rig):
    before = rig.read_text()
    result = cli(
        "data", "audit", rig, *MAPPING, "--flags", "f.csv", "--repaired", "r.csv", "--json"
    )
    header, *rows = csv.reader(Path("f.csv").read_text().splitlines())
    assert header == ["row", "episode", "step", "element", "score", "flagged", "columns"]
    assert [(int(row[0]), row[3]) for row in rows] == [
        (row, element) for row in range(400) for element in ("state", "action", "reward")
    ]
    spike, lost = rows[3 * SPIKED], rows[3 * LOST]
    assert (spike[1:3], spike[5:]) == (["'@right", "50"], ["1", "'=angle"])
    assert (lost[1:3], lost[5:]) == (["left", "125"], ["1", "speed"])
    assert all(np.isfinite(float(row[4])) for row in rows)

    old, new = (
        np.array([line.split(",") for line in text.splitlines()])
        for text in (before, Path("r.csv").read_text())
    )
    changed = {(row - 1, str(old[0, column])) for row, column in np.argwhere(old != new).tolist()}
    assert changed == {
        (int(row[0]), name) for row in rows for name in row[6].lstrip("'").split(";") if name
    }
    assert abs(float(new[SPIKED + 1, 2])) < 1.5
    assert rig.read_text() == before

    summary = result.json
    assert sum(summary["cells"].values()) == len(changed)
    assert 0 < summary["rates"]["state"] < 0.05
    assert {each["name"] for each in summary["worst_episodes"]} == {"left", "@right"}
    assert {"=angle", "speed"} <= {each["name"] for each in summary["worst_columns"]}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--repaired rig.csv --force", "is the original"),
        ("--flags ./rig.csv --force", "is the original"),
        ("--findings rig.csv --force", "is the original"),
        ("--flags kept.csv", "exists"),
        ("--repaired kept.csv", "exists"),
        ("--flags new.csv --repaired new.csv", "same path"),
        ("--repaired new.xlsx", "No format has the extension"),
        ("--flags nowhere/new.csv", "no folder"),
    ],
)
def test_outputs_are_checked_before_any_work(cli, rig, flags, message):
    Path("kept.csv").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli("data", "audit", rig, *MAPPING, *flags.split())
    assert (result.status, message in result.err, "auditing" in result.err) == (2, True, False)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_mapping_reaches_the_spec_by_every_route(cli, store, rig, no_scheduler):
    text = "state==angle,speed;episode=trial"
    cli("train", rig, *MAPPING, "--algo", "rdt-auto", "--detach")
    cli("train", "--clone", "1", "--save", "saved.toml")
    Path("typed.toml").write_text(
        'dataset = "rig.csv"\nalgo = "rdt-auto"\n'
        '[columns]\nstate = ["=angle", "speed"]\nepisode = "trial"'
    )
    assert store.run(1).spec["columns"] == text
    for name in ("saved.toml", "typed.toml"):
        [planned] = runner.plan_study(runner.read_study(name))
        assert (planned.plan.spec.columns, planned.plan.identity) == (text, store.run(1).identity)
    cli("runs", "stop", "1")
    assert cli("runs", "resume", "1", "--detach").status == 0

    cli("data", "corrupt", rig, "bad.parquet", *MAPPING, "--corrupt", "reward:random")
    cli("data", "convert", rig, "copy.npz", *MAPPING)
    assert cli("data", "info", "copy.npz", "--json").json["columns"]["state"] == ["=angle", "speed"]


def test_the_guide(cli, store, tmp_path, monkeypatch):
    """Its own commands and programs, in order, with less training."""
    monkeypatch.chdir(tmp_path)
    guide = GUIDE.partition("## From a CSV file to a control loop")[2].partition("\n## ")[0]
    names, printed = {}, {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", guide, re.DOTALL):
        if language == "python":
            exec(code.replace("range(60)", "range(12)"), names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            _, *words = shlex.split(line, comments=True)
            smaller = ["--steps", "150", "--set", "width=32"] * (words[0] == "train")
            result = printed[" ".join(words[:2])] = cli(*words, *smaller)
            assert result.status == 0, result.err

    assert re.search(r"Worst columns\n.*\n.*\nstate +speed", printed["data audit"].out)
    assert re.search(r"changed .* speed", printed["runs corrections"].out)
    assert rdt.load_policy("cart-policy").columns["state"] == ["position", "speed"]
    assert abs(names["position"]) < 0.3  # from 1, where a policy that did nothing would leave it

    [row, *_] = cli("compare", "--show", "audit", "--json").json["shown"][0]["rows"]
    assert (row["Element"], row["Worst columns"].split(",")[0]) == ("state", "speed")
    assert (
        row["Flagged"]
        == f"{store.run(1).facts['flagged']['state'] / store.run(1).facts['steps']:.1%}"
    )
    cli("report", "--out", "report.html")
    assert "Estimated rate" in Path("report.html").read_text(encoding="utf-8")
