import shlex
from pathlib import Path

import pytest

from rdt.errors import InputError
from workbench import runner
from workbench.runner import Study, expand, override, read_study, split_values

ABLATION = """
title = "Parts"
dataset = [{ dataset = "door", fraction = 0.5 }]
seed = [0, 1]

[[grid]]
label = "plain"
algo = "dt"

[[grid]]
seed = 7
variant = [{ label = "off", algo = "rdt", correct = "off" }, { label = "on", algo = "rdt" }]

[report]
published = true
"""


@pytest.fixture
def study_from(tmp_path):
    def read(content):
        path = tmp_path / "mine.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_study(path)

    return read


def columns(study, *keys):
    return [(label, *(choices.get(key) for key in keys)) for label, choices in expand(study)]


def test_lists_multiply():
    study = Study("", {"dataset": "x", "algo": ["dt", "rdt"], "rate": [0.1, 0.5]})
    expected = [("", "dt", 0.1), ("", "dt", 0.5), ("", "rdt", 0.1), ("", "rdt", 0.5)]
    assert columns(study, "algo", "rate") == expected


def test_grids_add_up_and_tables_set_several_settings_at_once(study_from):
    study = study_from(ABLATION)
    assert (study.name, study.metadata) == (
        "mine",
        {"title": "Parts", "report": {"published": True}},
    )
    assert columns(study, "algo", "seed", "correct", "fraction") == [
        ("plain", "dt", 0, None, 0.5),
        ("plain", "dt", 1, None, 0.5),
        ("off", "rdt", 7, "off", 0.5),
        ("on", "rdt", 7, None, 0.5),
    ]


def test_a_setting_applies_to_the_methods_that_have_it():
    study = Study("", {"dataset": "x", "algo": ["dt", "rdt"], "zeta": [1, 2]})
    assert columns(study, "algo", "zeta") == [("", "dt", None), ("", "rdt", 1), ("", "rdt", 2)]
    assert columns(override(study, {"algo": ["dt"]}), "algo", "zeta") == [("", "dt", None)]


def test_an_override_replaces_its_axis_whole(study_from):
    study = override(study_from(ABLATION), {"dataset": ["mine"], "seed": [3]})
    assert columns(study, "dataset", "fraction", "seed") == [
        (label, "mine", None, 3) for label in ("plain", "off", "on")
    ]


def test_naming_one_of_a_studys_methods_picks_its_runs(study_from):
    study = override(study_from(ABLATION), {"algo": ["rdt"]})
    assert columns(study, "algo", "correct") == [("off", "rdt", "off"), ("on", "rdt", None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dataset = hopper", r"not valid TOML.*line 1"),
        ('dataset = "x"'.encode("utf-16"), "Save the study as UTF-8"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("#" * 1_000_001, "A study is a short TOML file"),
        ("", "names no dataset"),
        ("format = 2", "newer RDT Workbench"),
        ("report = 3", "report must be a table"),
        ("grid = 3", r"\[\[grid\]\]"),
        ('dataset = "x"\nseeds = [1]', "Did you mean 'seed'"),
        ('dataset = "x"\nalgo = "dt"\nzeta = 1', "Unknown setting 'zeta'"),
        ('dataset = "x"\nalgo = "rtd"', "Unknown method 'rtd'"),
        ('dataset = "x"\nseed = []', "seed is an empty list"),
        ('dataset = "x"\n[train]\nseed = [1, 2]', r"\[\[grid\]\]"),
        ("\n".join(f"k{n} = {list(range(99))}" for n in range(20)), "the limit is 20,000"),
    ],
    ids=range(14),
)
def test_a_bad_study_is_refused_with_its_cause(study_from, content, message):
    with pytest.raises(InputError, match=message):
        expand(study_from(content))


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(study_from):
    assert study_from(ABLATION.replace("\n", "\r\n").encode("utf-8-sig")) == study_from(ABLATION)


def test_a_dataset_is_looked_for_beside_the_study(study_from, tiny):
    study = study_from('dataset = ["tiny log.hdf5", "hopper-replay"]')
    assert columns(study, "dataset") == [("", tiny["dataset"]), ("", "hopper-replay")]


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("seed", "0-2, 7", [0, 1, 2, 7]),
        ("learning_rate", "1e-3,.5", [0.001, ".5"]),
        ("use_returns", "true,false", [True, False]),
        ("corrupt", "none,state:random+reward:random", ["none", "state:random+reward:random"]),
        ("dataset", "2024,true", ["2024", "true"]),
    ],
)
def test_values_as_typed(key, text, values):
    assert split_values(key, text) == values


@pytest.mark.parametrize("text", ["", " , ", "5-2", "0-9999999999"])
def test_no_values_or_too_many_are_refused(text):
    with pytest.raises(InputError, match="seed"):
        split_values("seed", text)


@pytest.mark.parametrize("name", runner.built_in_studies())
def test_a_built_in_study_means_the_same_once_saved(name, tmp_path):
    study = override(read_study(name), {"seed": [5], "clip_norm": None})
    runner.write_study(study, tmp_path / "copy.toml")
    copy = read_study(tmp_path / "copy.toml")
    assert expand(copy) == expand(override(study, {"clip_norm": "none"}))
    assert (copy.name, copy.metadata) == (study.name, study.metadata)


def test_saving_never_overwrites_unasked(tmp_path):
    (path := tmp_path / "mine.toml").write_text("precious")
    with pytest.raises(InputError, match="--force"):
        runner.write_study(read_study("demo"), path)
    assert path.read_text() == "precious"


def test_the_equivalent_command_makes_the_same_runs(store, tiny, cli, no_scheduler):
    awkward = Path(tiny["dataset"]).rename(Path(tiny["dataset"]).with_name("it's $(a), b.hdf5"))
    axes = {"dataset": str(awkward), "algo": ["dt", "rdt"], "use_returns": [True, False]}
    mixes = [["state:random", "reward:random"], []]
    study = Study("my study", tiny | axes | {"corrupt": mixes, "target_return": -1.5})
    ids = runner.sweep(store, study).ids

    program, *arguments = shlex.split(runner.command_line(study))
    again = cli(*arguments, "--detach", "--json").json
    assert (program, [run["id"] for run in again], len(ids)) == ("workbench", ids, 8)


def test_the_command_for_a_changed_study_is_one_that_sweep_takes(cli):
    changes = {"corrupt": "state:random", "rate": [0.1, 0.2], "env": "none", "seed": 7}
    _, *arguments = shlex.split(runner.command_line(runner.override(read_study("demo"), changes)))
    planned = cli(*arguments, "--dry-run", "--json").json
    assert {(run["corruption"], run["choices"]["rate"], run["seed"]) for run in planned} == {
        ("state:random", 0.1, 7),
        ("state:random", 0.2, 7),
    }


def test_a_file_takes_a_range_of_seeds_as_a_flag_does():
    points = expand(Study("", {"dataset": "door", "seed": "0-2"}))
    assert [point.choices["seed"] for point in points] == [0, 1, 2]


def test_points_that_mean_the_same_run_are_planned_once_seed_by_seed(tiny):
    variants = [{"label": "low", "rate": 0.1}, {"label": "high", "rate": 0.5}]
    study = Study("", tiny | {"corrupt": ["none", "all:random"], "v": variants, "seed": [0, 1]})
    planned = [(plan.spec.seed, labels) for plan, labels in runner.plan_study(study)]
    each_seed = [("low", "high"), ("low",), ("high",)]
    assert planned == [(seed, labels) for seed in (0, 1) for labels in each_seed]
