"""New experiment, Compare, Corrections, Database and Tuning."""

import csv
import shlex
from pathlib import Path

import pytest

from rdt.events import Outcome
from workbench import runner
from workbench.runner.locks import dispatcher_lock, try_lock
from workbench.store import add_evaluation
from workbench.tui.new.page import Outlook


@pytest.mark.usefixtures("no_scheduler")
async def test_the_form_its_command_and_its_file_make_the_same_runs(opened, store, cli, log_file):
    async with opened() as user:
        await user.press("1")
        await user.fill(log_file, "dataset")
        await user.fill("0-1", "seed")
        # States: none and random. Rewards: adversarial. One at a time.
        await user.press("escape", *["down"] * 4, "right", "space")
        await user.press("down", "down", "right", "right", "enter")
        await user.press("down", "right")
        assert "12 runs" in user.text
        await user.press("ctrl+y", "ctrl+s", "enter", "ctrl+r")
        command = user.app.clipboard

    made = store.runs()
    assert {run.corruption for run in made} == {"none", "state:random", "reward:adversarial"}
    assert len(made) == 12
    ids = [run.id for run in made]
    for arguments in (shlex.split(command)[1:], ["sweep", "study.toml"]):
        assert sorted(run["id"] for run in cli(*arguments, "--detach", "--json").json) == ids


async def test_the_ray_box_sends_runs_to_ray_as_its_command_would(opened, store, log_file):
    with try_lock(dispatcher_lock(store, "local")):  # so that Ray does not start
        async with opened() as user:
            await user.press("1")
            await user.fill(log_file, "dataset")
            await user.fill("head", "ray")
            assert "'head' is not a Ray address" in user.text
            await user.fill("local", "ray")
            assert "2 runs · on Ray (local)" in user.text
            await user.press("ctrl+y", "ctrl+r")
            assert user.app.clipboard.endswith("--ray local")
        assert [run.cluster for run in store.runs()] == ["local", "local"]
        runner.stop(store, store.ids())


async def test_a_file_is_replaced_only_after_a_yes(opened, log_file):
    Path("study.toml").write_text("mine")
    async with opened() as user:
        await user.press("1")
        await user.fill(log_file, "dataset")
        await user.press("ctrl+s", "enter", "enter")
        assert Path("study.toml").read_text() == "mine"
        await user.press("ctrl+s", "enter", "y")
    assert runner.read_study("study.toml").settings["algo"] == ["dt", "rdt-auto"]


async def test_mistakes_are_named_as_they_are_typed_and_launch_nothing(opened, store, log_file):
    async with opened() as user:
        await user.press("1")
        for box, text, message in (
            ("dataset", "hoper-replay", "Did you mean 'hopper-replay'?"),
            ("dataset", "", "give a name or a path"),
            ("dataset", "walker2d-medium-v2", "Launching downloads it"),
            ("dataset", log_file, "640 steps · 8 episodes"),
            ("seed", "9-1", "a range must rise"),
            ("seed", "[/]", "seed = '[/]'"),
        ):
            await user.fill(text, box)
            assert message in user.text
        await user.press("ctrl+r")
        assert user.app.page.name == "new"
    assert not store.ids()


@pytest.mark.usefixtures("no_scheduler")
def test_a_study_says_which_of_its_parts_the_app_leaves_to_commands(store):
    assert "`workbench tune`" in Outlook.of(store, runner.read_study("tune-rdt")).notes()[0]


async def test_a_clone_is_the_same_run_until_it_is_changed(opened, store, tiny):
    choices = tiny | {"corrupt": [["state:random", "reward:adversarial"]], "use_returns": False}
    [original] = runner.sweep(store, runner.Study("", choices | {"algo": "rdt", "seed": 4})).ids
    async with opened() as user:
        await user.press("c")
        [plan] = user.app.screen.outlook.plans
        assert plan.identity == store.run(original).identity
        await user.fill("2.5", "zeta")
        assert "Above 0." in user.text
        await user.press("ctrl+r")
    first, second = store.runs()
    assert second.spec == first.spec | {"zeta": 2.5}


async def test_compare_follows_the_selection_and_writes_what_it_shows(opened, made_up, tmp_path):
    ids = [made_up(algo="dt", seed=seed, score=10 * seed) for seed in (1, 2, 6)]
    async with opened(watch=ids[:2]) as user:
        await user.press("3")
        assert "15.0 ±" in user.text
        await user.press("a")
        assert "30.0 ±" in user.text
        made_up(algo="dt", seed=7, score=70)
        await user.refresh()
        assert "40.0 ±" in user.text
        await user.press("w")
        await user.fill(str(tmp_path / "table.csv"))
        await user.press("enter")
    [row] = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert (row["algo"], row["n"]) == ("dt", "4")


async def test_compare_shows_published_scores_perturbation_and_splits(
    opened, made_up, rooms_run, store
):
    paper = {"dataset": "hopper-medium-replay-v2", "fraction": 0.1, "corrupt": "state:random"}
    run_id = made_up(algo="rdt", **paper)
    for scale, score in ((0.1, 40.0), (0.5, 10.0)):
        add_evaluation(
            store,
            run_id,
            1000,
            [Outcome(score=score, target_return=3000.0)],
            perturbation="random",
            scale=scale,
        )
    rooms_run(algo="dt")
    async with opened() as user:
        await user.press("3")
        rows = len(user.app.screen.exhibit.table.rows)
        await user.press("p")
        added = user.app.screen.exhibit.table.rows
        assert len(added) == rows + 1
        assert any(
            "published" in cell.text or "paper" in cell.text for row in added for cell in row
        )
        await user.press("]", "]", "]", "]")
        [series] = user.app.screen.exhibit.charts.plots[0].series
        assert list(zip(series.x, series.y, strict=True))[-2:] == [(0.1, 40), (0.5, 10)]
        await user.press("]", "]")
        assert "gap" in user.text.lower()


async def test_corrections_list_false_alarms_and_misses(opened, corrected_run):
    def steps():
        return [(change.step, change.verdict) for change in user.app.screen.steps.rows]

    corrected_run(known=False, seed=1)
    corrected_run()
    async with opened() as user:
        await user.press("4")
        assert "11 changed · 1 false alarms · 2 misses" in user.text
        await user.press("]", "]")
        assert steps() == [(7, "false-alarm")]
        assert "7 false-alarm 0.7 0.95 0.7" in " ".join(user.text.split())
        await user.press("]", "down")
        assert steps() == [(20, "miss"), (25, "miss")]

        await user.press("e", "c", "c")
        assert "episode 1, action 1" in user.text
        await user.press("o", "down", "enter")
        assert "#1 rdt · 11 changed · update" in user.text
        assert "Misses" not in user.text


async def test_the_sql_box_reads_and_cannot_write(opened, made_up, store):
    async def ask(sql):
        await user.fill(sql)
        await user.press("enter")

    made_up(reports=500)
    async with opened() as user:
        await user.press("5", "]")
        assert "CREATE VIEW results" in user.text
        await user.press("slash")
        await ask("select * from metrics")
        assert "the first 1,000 rows" in user.text
        await ask("delete from runs")
        assert "read-only here" in user.text
        await user.press("up")
        assert user.app.focused.value == "select * from metrics"

        # The next query ends one that would never end by itself.
        await user.fill(
            "with recursive n as (select 1 union all select 1 from n) select count(*) from n"
        )
        await user.pilot.press("enter")
        user.app.focused.value = "select 6 * 7 as answer"
        await user.press("enter")
        assert user.app.screen.rows.rows == [(42,)]
    assert len(store.ids()) == 1


async def test_a_table_is_read_again_when_the_database_comes_into_view(opened, made_up):
    async with opened() as user:
        for count in (1, 2):
            made_up(seed=count)
            await user.press("5")
            assert len(user.app.screen.rows.rows) == count
            await user.press("2")


async def test_tuning_ranks_the_setting_that_matters_first(opened, search):
    async with opened() as user:
        await user.press("6")
        search()
        await user.refresh()
        await user.press("]")
        assert user.app.screen.exhibit.table.rows[0][1] == "width"
        for _ in range(2):
            await user.press("]")
            assert user.app.screen.exhibit.exhibit is not None


async def test_compare_gives_each_method_a_row_where_columns_would_not_fit(opened, made_up):
    for number, algo in enumerate(("bc", "iql", "dt", "rdt"), 1):
        made_up(algo=algo, score=11 * number)
    async with opened((80, 24)) as user:

        def lines_of_scores():
            return [line for line in user.text.splitlines() if "† (1)" in line]

        await user.press("3")
        assert len(lines_of_scores()) == 4
        await user.pilot.resize_terminal(140, 24)
        await user.until(lambda: len(lines_of_scores()) == 1)
