import math
import subprocess
import sys

import pytest

from rdt.events import Outcome, Report
from tests.made_up_runs import HOSTILE_NAME
from workbench.cli import output
from workbench.store import record_events

CONTRACT = {"id", "status", "pid", "algo", "step", "score", "return_mean", "updates_per_second"}


def test_json_has_the_public_keys_and_null_where_unknown(cli, made_up):
    made_up(score=40, correct="action"), made_up("queued")
    finished, queued = cli("runs", "list", "--json").json
    for shown in (finished, *(cli("runs", verb, 1, "--json").json for verb in ("show", "wait"))):
        assert shown.keys() >= CONTRACT
        assert (shown["score"], shown["return_mean"], shown["pid"]) == (40, 1200, None)
        figures = {"count": 900, "precision": 0.9, "recall": 0.5, "error_left": 0.5}
        assert shown["corrections"] == {"action": figures}
    assert [queued[key] for key in ("score", "updates_per_second", "step")] == [None, None, 0]


def test_the_table_never_calls_a_return_or_an_error_a_score(cli, made_up):
    made_up(algo="dt", score=41.26)
    made_up("running", outcomes=lambda _: (Outcome(return_mean=310.0),), corrupt="state:random")
    made_up("stopped", outcomes=lambda _: (Outcome(action_error=0.25),), tags=["x"])
    header, _, *rows = (" ".join(line.split()) for line in cli("runs", "list").out.splitlines())
    assert header == "Id Status Method Dataset Corruption Seed Done Left Result Tags"
    assert rows == [
        "1 finished dt hopper-replay none 0 score 41.3",
        "2 running rdt hopper-replay state:random 0 50% 5 s return 310",
        "3 stopped rdt hopper-replay none 0 50% action error 0.25 x",
    ]


def test_a_long_table_holds_what_a_short_one_would(cli, made_up, monkeypatch):
    made_up(name="跑步"), made_up("failed", name=HOSTILE_NAME)
    header, _, *rows = (line.rstrip() for line in cli("runs", "list").out.splitlines())
    monkeypatch.setattr(output, "LONG_TABLE", 1)
    assert cli("runs", "list").out.splitlines() == [header, *rows]


def test_filtering_and_sorting(cli, made_up):
    made_up(score=10, algo="dt"), made_up("queued"), made_up(score=30, tags=["a"], rate=0.5)

    def ids(*flags):
        return [run["id"] for run in cli("runs", "list", "--json", *flags).json]

    assert ids("--sort", "-score") == [3, 1, 2]
    assert ids("--algo", "rdt", "--status", "finished,failed") == ids("--tag", "a") == [3]
    assert ids("--where", "rate=0.5") == ids("--search", "algo:rdt finished") == [3]
    assert ids("2-3", "--status", "queued") == [2]


def test_every_split_and_the_gap_are_shown(cli, made_up):
    splits = (Outcome("test_unreachable", success_rate=0.75), Outcome("train", success_rate=1.0))
    made_up(outcomes=lambda _: splits)
    shown = cli("runs", "show", 1, "--json").json
    assert shown["success_by_split"] == {"test_unreachable": 0.75, "train": 1}
    assert shown["generalisation_gap"] == 0.25
    assert "Generalisation gap 25.0%" in " ".join(cli("runs", "show", 1).out.split())


@pytest.mark.parametrize("terminal", [False, True])
def test_a_hostile_name_shows_as_just_that(cli, made_up, monkeypatch, terminal):
    made_up("failed", error=HOSTILE_NAME)
    cli("runs", "edit", 1, "--name", HOSTILE_NAME, "--tag", HOSTILE_NAME, "--notes", HOSTILE_NAME)
    monkeypatch.setenv("COLUMNS", "300")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)

    assert cli("runs", "list").out.count(HOSTILE_NAME) == 2
    assert cli("runs", "show", HOSTILE_NAME).out.count(HOSTILE_NAME) == 4
    assert cli("runs", "list", "--tag", HOSTILE_NAME, "--json").json[0]["name"] == HOSTILE_NAME
    assert HOSTILE_NAME in cli("db", "query", "select name from runs").out
    assert HOSTILE_NAME in cli("runs", "wait", 1).err
    assert HOSTILE_NAME + "[/x]" in cli("runs", "show", HOSTILE_NAME + "[/x]").err


def test_tables_and_json_survive_values_that_are_not_finite(cli, store, made_up):
    run_id = made_up("running", outcomes=lambda _: (Outcome(score=math.nan, return_mean=math.inf),))
    report = Report(999, 1.0, math.inf, {"loss": math.nan, "action_loss": -math.inf}, {})
    record_events(store, run_id, [report])
    last_rows = "select value from metrics where step = 999"
    for command in (["runs", "list"], ["runs", "show", 1], ["runs", "metrics", 1]):
        assert cli(*command).status == 0
        assert cli(*command, "--json").json
    assert cli("db", "query", last_rows, "--json").json == [{"value": None}] * 2


def test_a_dead_run_is_shown_as_lost_and_waiting_on_it_fails(cli, made_up):
    made_up.locks[made_up("running")].close()
    assert cli("runs", "show", 1, "--json").json["status"] == "lost"
    waited = cli("runs", "wait", 1)
    assert (waited.status, "workbench runs resume 1" in waited.err) == (1, True)


def test_waiting_can_time_out(cli, made_up):
    made_up(), made_up("running")
    waited = cli("runs", "wait", "--timeout", 0, "--json")
    assert (waited.status, [run["id"] for run in waited.json]) == (1, [2])


def test_stopping_and_resuming_pass_over_finished_runs(cli, store, made_up):
    made_up(), made_up("queued", study="s"), made_up("queued")
    assert [run["id"] for run in cli("runs", "stop", "--study", "s", "--json").json] == [2]
    assert cli("runs", "stop", 1, "--json").json["status"] == "finished"
    assert [run["id"] for run in cli("runs", "resume", "--all", "--json").json] == [2]
    assert [run.status for run in store.runs()] == ["finished", "queued", "queued"]


def test_deleting_needs_a_choice_and_a_yes(cli, store, made_up):
    made_up(), made_up("failed")
    assert cli("runs", "delete", "--yes").status == cli("runs", "delete", 1).status == 2
    assert cli("runs", "delete", 1, 7, "--yes").status == 2
    assert store.ids() == [1, 2]
    assert cli("runs", "delete", "--status", "failed", "--yes", "--json").json == {"deleted": [2]}
    assert store.ids() == [1]


def test_a_log_is_printed_without_control_characters(cli, store, made_up):
    store.folder(made_up()).mkdir(parents=True)
    (store.folder(1) / "log.txt").write_bytes(b"\x1b[31mred\x1b[0m [bold]\x07 \xff\nhalf a li")
    assert cli("runs", "logs", 1, "--follow").out == "red [bold] \ufffd\n"


def test_slots_are_kept_until_restored(cli):
    default = cli("slots", "--json").json[0]["slots"]
    cli("slots", "cpu=37")
    assert cli("slots", "--json").json[0]["slots"] == 37
    assert cli("slots", "cpu=default", "--json").json[0]["slots"] == default


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("runs show 9", "There is no run '9'"),
        ("runs list --status done", "Unknown status 'done'"),
        ("runs list --study x", "No study has been run"),
        ("runs list --where rate", "needs a value"),
        ("runs list --sort scor", "Did you mean 'score'"),
        ("runs edit 1", "Give a run and a change"),
        ("runs corrections 1", "no corrections yet"),
        ("export 1 --out x", "has saved no policy yet"),
        ("db query nonsense", "syntax error"),
        ("slots cpu=-1", "Give DEVICE=N"),
        ("slots gpu=1", "Unknown device 'gpu'"),
        ("settings rtd", "Unknown method"),
        ("tui", "needs a terminal"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(cli, made_up, command, message):
    made_up("queued")
    printed = cli(*command.split())
    assert (printed.status, printed.out) == (2, "")
    assert message in printed.err


@pytest.mark.parametrize(
    ("command", "spared"),
    [
        ("--help", "torch numpy pydantic textual sqlite_utils"),
        ("runs list", "torch numpy textual sqlite_utils"),
        ("sweep demo --dry-run --set env=none", "torch textual mujoco"),
    ],
)
def test_commands_import_no_more_than_they_need(made_up, command, spared):
    made_up()
    arguments = [sys.executable, "-X", "importtime", "-m", "workbench", *command.split()]
    report = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(spared.split())


def test_runs_that_look_alike_are_told_apart_by_their_settings(made_up, cli):
    made_up(corrupt="state:random", rate=0.1), made_up(corrupt="state:random")
    first, second = cli("runs", "list").out.splitlines()[2:]
    assert ("rate=0.1" in first, "rate=0.3" in second) == (True, True)
    assert "Settings" not in cli("runs", "list", 1).out
