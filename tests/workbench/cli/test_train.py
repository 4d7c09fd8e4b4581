import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rdt
from rdt.spec import RunSpec
from tests.made_up_runs import HOSTILE_NAME
from workbench import runner
from workbench.cli import following
from workbench.cli.output import console
from workbench.store.lifecycle import mark_ended


@pytest.fixture
def train(tiny):
    """The arguments that train the tiny run."""
    return [
        "train",
        tiny["dataset"],
        *(f"--set={k}={v}" for k, v in tiny.items() if k != "dataset"),
    ]


def test_training_exporting_and_acting(cli, train, tmp_path):
    trained = cli(*train, "--corrupt", "reward:random", "--name", HOSTILE_NAME, "--json")
    run = trained.json
    assert (trained.status, run["status"], run["step"]) == (0, "finished", 20)
    assert run["algo"] == "rdt-auto"
    assert (run["score"], run["action_error"] > 0, run["preset"]) == (None, True, "fast")
    assert run["facts"]["precision"] in ("float32", "bfloat16")
    assert f"({HOSTILE_NAME}): finished" in trained.err

    counted = cli("runs", "corrections", 1, "--element", "reward", "--json").json
    assert sum(episode["changed"] for episode in counted) == run["corrections"]["reward"]["count"]

    out = tmp_path / "my policy"
    assert cli("export", "last", "--out", out).status == 0
    assert cli("export", "last", "--out", out).status == 2
    assert cli("export", "last", "--out", out, "--force").status == 0
    policy = rdt.load_policy(out)
    policy.reset()
    assert policy.act(np.zeros(4), 0.0).shape == (2,)


def test_the_headless_demo_ends_with_its_comparison(cli, store, tiny):
    shrunk = [f"--set={key}={value}" for key, value in (tiny | {"algo": "dt", "seed": 0}).items()]
    printed = cli("demo", "--headless", *shrunk)
    [run] = store.runs()
    assert (printed.status, run.status, run.studies) == (0, "finished", ["demo"])
    assert "action error" in printed.out.partition("Results")[2]
    assert "Queued 0 runs" in cli("demo", "--headless", *shrunk).err


def test_ctrl_c_stops_the_run_and_a_closed_terminal_does_not(store, tiny, until):
    def waiting_command():
        arguments = ["train", tiny["dataset"], "--steps", "9999999", "--json"]
        command = subprocess.Popen(
            [sys.executable, "-m", "workbench", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert command.stderr.readline().startswith(b"Queued run")
        return command

    runner.set_slots(store, "cpu", 2)
    with waiting_command() as closed:
        os.killpg(closed.pid, signal.SIGHUP)
    with waiting_command() as interrupted:
        until(lambda: store.run(2).pid)
        os.killpg(interrupted.pid, signal.SIGINT)
        printed = json.loads(interrupted.communicate()[0])
    assert (interrupted.returncode, printed["status"]) == (130, "stopped")
    assert store.run(1).status == "running"


@pytest.mark.usefixtures("no_scheduler")
class TestQueueing:
    def test_commas_make_a_grid_and_repeated_corruptions_a_mix(self, cli, train):
        mix = ["--corrupt", "reward:random", "--corrupt", "state:random"]
        runs = cli(*train, *mix, "--algo", "dt,rdt", "--seed", "0-1", "--detach", "--json").json
        assert [(run["seed"], run["algo"], run["corruption"]) for run in runs] == [
            (seed, algo, "state:random+reward:random") for seed in (0, 1) for algo in ("dt", "rdt")
        ]

    def test_commas_make_a_grid_of_corruptions_too(self, cli, train):
        def planned(*flags):
            return [run["corruption"] for run in cli(*train, *flags, "--dry-run", "--json").json]

        assert planned("--corrupt", "none,reward:random") == ["none", "reward:random"]
        assert planned("--corrupt", "state:random", "--corrupt", "none,reward:random") == [
            "state:random",
            "state:random+reward:random",
        ]

    def test_a_rate_with_nothing_to_corrupt_is_pointed_out(self, cli, train):
        rate = [*train, "--rate", "0.5", "--dry-run"]
        assert "Nothing is corrupted" in cli(*rate).err
        assert "Nothing is corrupted" not in cli(*rate, "--corrupt", "state:random").err

    def test_a_dry_run_refuses_what_the_sweep_would(self, cli, tmp_path):
        study = tmp_path / "mine.toml"
        study.write_text("dataset = 'hopper-replay'\n[evaluate]\nperturb = ['randm:1']")
        printed = cli("sweep", study, "--dry-run")
        assert (printed.status, "Did you mean 'random'?" in printed.err) == (2, True)

    def test_train_makes_a_new_run_unless_told_to_reuse(self, cli, train):
        flags = ([], [], ["--reuse"])
        assert [cli(*train, *more, "--detach", "--json").json["id"] for more in flags] == [1, 2, 2]

    def test_a_clone_keeps_the_choices_that_are_not_changed(self, cli, train):
        first = cli(*train, "--set", "zeta=2", "--corrupt", "all:random", "--detach", "--json").json
        clone = cli("train", "--clone", 1, "--seed", 5, "--detach", "--json").json
        assert clone["spec"] == first["spec"] | {"seed": 5}
        other = cli("train", "--clone", 1, "--algo", "dt", "--detach", "--json").json
        assert (other["algo"], other["spec"]["width"]) == ("dt", 8)

    def test_a_relative_path_is_stored_absolute(self, cli, tiny, monkeypatch, tmp_path):
        monkeypatch.chdir(tmp_path)
        run = cli("train", Path(tiny["dataset"]).name, "--detach", "--json").json
        assert run["spec"]["dataset"] == tiny["dataset"]
        typed = f"../{tmp_path.name}/{Path(tiny['dataset']).name}"
        assert len(cli("runs", "list", "--dataset", typed, "--json").json) == 1

    def test_a_file_whose_name_is_not_text_is_refused(self, cli, store, tiny):
        file = Path(tiny["dataset"])
        printed = cli("train", file.rename(file.with_name(os.fsdecode(b"caf\xe9.hdf5"))))
        assert (printed.status, "cannot be shown" in printed.err, store.ids()) == (2, True, [])

    def test_a_dry_run_says_what_a_sweep_then_does(self, cli, store, train, tmp_path):
        study = tmp_path / "mine.toml"
        cli(*train, "--seed", "0-2", "--save", study)
        cli("sweep", study, "--detach")
        mark_ended(store, 1, "finished"), mark_ended(store, 2, "lost")

        planned = cli("sweep", study, "--seed", "0-3", "--dry-run", "--json").json
        assert [item["action"] for item in planned] == ["skip", "resume", "wait", "add"]
        assert [item["estimated_seconds"] > 0 for item in planned] == [False, True, True, True]
        assert "4 runs, 3 to do" in cli("sweep", study, "--seed", "0-3", "--dry-run").err
        assert [run.status for run in store.runs()] == ["finished", "lost", "queued"]

        swept = cli("sweep", study, "--seed", "0-3", "--detach", "--json")
        assert [run["studies"] for run in swept.json] == [["mine"]] * 4
        assert "Queued 2 runs" in swept.err

    def test_a_dry_run_downloads_nothing(self, cli):
        printed = cli("sweep", "demo", "--dataset", "walker2d-medium-replay-v2", "--dry-run")
        assert (printed.status, "will be downloaded first" in printed.err) == (0, True)

    def test_the_demo_compares_methods_on_corrupted_starter_data(self, cli):
        planned = cli("sweep", "demo", "--set", "env=none", "--dry-run", "--json").json
        assert {(algo, seed) for algo in ("dt", "rdt", "rdt-auto") for seed in (0, 1)} == {
            (item["algo"], item["seed"]) for item in planned
        }
        assert all(item["corruption"] != "none" for item in planned)

    @pytest.mark.parametrize(
        ("flags", "message"),
        [
            ("--algo rtd", "Unknown method 'rtd'"),
            ("--algo dt --set zeta=1", "Unknown setting 'zeta'"),
            ("--corrupt stat:random", "Did you mean 'state'?\n"),
            ("--rate 2", "rate = 2"),
            ("--rate nan", "finite number"),
            ("--seed -1", "seed = -1"),
            ("--set heads", "--set takes KEY=VALUE"),
            ("--steps 5", "steps is set twice"),
            ("--seed 0-999 --rate 0,.1,.2,.3,.4 --scale 1,2,3,4,5", "the limit is 20,000"),
            ("--name \x1b[2J", "cannot be shown"),
            ("missing.hdf5", "There is no file"),
        ],
    )
    def test_bad_input_is_refused_before_anything_is_queued(
        self, cli, store, train, flags, message
    ):
        printed = cli(*train, *flags.split(), "--json")
        assert (printed.status, printed.out, store.ids()) == (2, "", [])
        assert message in printed.err


def test_the_help_of_a_flag_is_its_settings(cli):
    shown = " ".join(cli("train", "--help").out.replace("│", " ").split())
    for key in ("rate", "scale", "fraction", "steps"):
        assert RunSpec.model_fields[key].description in shown


def test_progress_bars_show_the_stage_and_take_names_as_text(store, made_up, capsys):
    made_up("running", name=HOSTILE_NAME), made_up("queued"), made_up()
    console().print(following._bars(store.runs()))
    first, last = capsys.readouterr().out.splitlines()
    assert first.startswith(f"1 {HOSTILE_NAME}")
    assert "100/s  5 s left" in first
    assert last.rstrip().endswith("1 of 3 ended")
