import math

from rdt.events import Report
from tests.made_up_runs import HOSTILE_NAME
from workbench import runner
from workbench.store import record_events, set_notes
from workbench.tui.widgets.table import Table


def listed(user):
    return [run.id for run in user.app.screen.table.rows]


def charted(user):
    return [series.label for series in user.app.screen.viewer.charts.plots[0].series]


async def test_filtering_sorting_and_selecting(opened, made_up):
    for algo, score in (("dt", 30), ("rdt", 50), ("rdt", 10)):
        made_up(algo=algo, score=score, seed=score)
    made_up("queued")
    async with opened() as user:
        assert listed(user) == [4, 3, 2, 1]
        assert "Waiting for a free slot" in user.text
        await user.press("o", "s", "c", "enter")
        assert listed(user) == [2, 1, 3, 4]
        await user.pilot.click(Table, offset=(user.app.screen.table.size.width - 3, 0))
        await user.settle()
        assert listed(user) == [3, 1, 2, 4]  # reversed, and a run with no score still comes last

        await user.press("space", "down")
        assert charted(user) == ["#3 rdt", "#1 dt"]
        await user.press("slash")
        await user.fill("algo:rdt status:finished")
        assert listed(user) == [3, 2]
        await user.fill("no such run")
        assert "No run passes the filter" in user.text


async def test_the_cursor_stays_on_its_run_while_others_arrive_and_report(opened, made_up, store):
    running = made_up("running", algo="dt")
    async with opened() as user:
        made_up("queued", seed=1)
        record_events(store, running, [Report(600, 6, math.inf, {"loss": math.nan}, {})])
        record_events(store, running, [Report(700, 7, 100, {"loss": 0.125}, {})])
        await user.refresh()
        assert user.app.screen.table.current.id == running
        assert "loss 0.125" in user.text
        assert "70%" in user.text


async def test_a_run_whose_worker_has_died_is_shown_as_lost(opened, made_up):
    run_id = made_up("running")
    async with opened() as user:
        made_up.locks[run_id].close()
        await user.until("lost at 50%")
        await user.until("Resume")


async def test_editing_names_one_run_and_tags_all_selected(opened, made_up, store):
    first, second = made_up(tags=["old", "own"]), made_up(seed=1, tags=["old"])
    set_notes(store, second, "two\nlines")
    async with opened() as user:
        await user.press("a", "e")
        await user.fill("mine")
        await user.press("down")
        await user.fill("new, two words")
        await user.press("enter")
    runs = store.runs([first, second])
    assert [run.name for run in runs] == ["", "mine"]
    assert [run.tags for run in runs] == [["new", "own", "two words"], ["new", "two words"]]
    assert runs[1].notes == "two\nlines"


async def test_deleting_takes_a_yes(opened, made_up, store):
    kept, _ = made_up(), made_up(seed=1)
    async with opened() as user:
        for refusal in ("enter", "n", "escape"):
            await user.press("d", refusal)
        assert len(store.ids()) == 2
        await user.press("d", "y")
        assert store.ids() == listed(user) == [kept]
        await user.press("d", "y")
        assert "No runs yet" in user.text


async def test_a_hostile_name_shows_as_just_that(opened, made_up, store, corrected_run, search):
    run_id = corrected_run(name=HOSTILE_NAME, tags=["[/]"], study="[red]s", label=HOSTILE_NAME)
    set_notes(store, run_id, "[link=x]note[/link]")
    runner.log_path(store, run_id).write_text(f"\x1b]0;title\x07{HOSTILE_NAME}\n")
    search(HOSTILE_NAME)
    async with opened((160, 48), notifications=True) as user:
        assert user.text.count(HOSTILE_NAME) == 3  # in the list, the legend and the frame
        assert "#[/]" in user.text
        for keys, times in (("]", 3), ("]", 3), ("d", 3), ("n 4", 1), ("o", 2), ("escape 5", 1)):
            await user.press(*keys.split())
            assert user.text.count(HOSTILE_NAME) >= times, keys
            assert "\x1b" not in user.text
        await user.press("slash")
        await user.fill("select char(27) || '[2J' as [[b], name from runs")
        await user.press("enter")
        assert "␛[2J" in user.text
        await user.press("escape", "6")
        assert HOSTILE_NAME in user.text
        await user.press("3", "slash")
        await user.fill("study:[red]s")
        assert HOSTILE_NAME in user.text
        user.app.notify(f"[/] {HOSTILE_NAME}")
        await user.until(f"[/] {HOSTILE_NAME}")


async def test_the_list_can_fill_the_screen(opened, made_up):
    made_up(reports=100)
    async with opened((80, 24)) as user:
        await user.press("m")
        assert "upd/s" in user.text
        assert "Charts" not in user.text
        await user.press("m")
        assert "Charts" in user.text


async def test_charts_smooth_take_a_log_axis_and_fill_the_screen(opened, made_up):
    made_up(reports=100)
    async with opened((80, 24)) as user:
        assert "1–3 of" in user.text
        before = user.text
        await user.press("s", "s")
        assert "smoothed 10%" in user.text
        assert user.text.splitlines()[7:-3] != before.splitlines()[7:-3]
        await user.press("y", "enter", "right", "enter", "m")
        assert user.text.splitlines()[2].strip("│ ") == "corrected actions log 900"
        assert "upd/s" not in user.text
        await user.press("escape")
        assert "upd/s" in user.text


async def test_a_replay_steps_along_both_paths(opened, rooms_run):
    rooms_run(algo="dt")
    async with opened((80, 24)) as user:
        await user.press("[", "enter")
        assert "generalisation gap 100 points" in user.text
        assert "policy 20 of 20" in user.text
        await user.press("down")
        assert user.text.count("→ → → → → ▶") == 2
        await user.press("right", "right", "right")
        assert user.text.count("→ → ▶     ★") == 2
        await user.press("enter")
        await user.until("policy 5 of 5")
        await user.press("n")
        assert "policy 20 of 20" in user.text


async def test_perturbing_runs_the_eval_command_and_shows_its_refusal(opened, made_up):
    made_up()
    async with opened() as user:
        await user.press("p")
        await user.fill("randm")
        await user.press("enter")
        assert "Unknown perturbation 'randm'. Did you mean 'random'?" in user.messages[-1]


async def test_slots_can_be_set(opened, made_up, store):
    made_up()
    async with opened() as user:
        for text in ("many", "7"):
            await user.press("u")
            await user.fill(text)
            await user.press("enter")
        assert user.messages == ["Slots must be a whole number, not 'many'."]
    assert store.slots() == {"cpu": 7}


async def test_the_theme_is_remembered_and_the_palette_runs_keys(opened):
    async with opened() as user:
        await user.press("ctrl+p")
        await user.fill("light themes")
        await user.until("Key: t")
        await user.press("enter")
        await user.until(lambda: user.app.theme == "light")
    async with opened() as user:
        assert not user.app.current_theme.dark
