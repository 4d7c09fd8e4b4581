"""Every screen, as text. After a change that is meant, run pytest with --snapshot-update."""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from workbench import runner
from workbench.store.lifecycle import update_run

SIZES = pytest.mark.parametrize("size", [(80, 24), (120, 36)], ids=["80x24", "120x36"])


class TextFile(SingleFileSnapshotExtension):
    _file_extension = file_extension = "txt"
    _write_mode = WriteMode.TEXT
    _text_encoding = "utf-8"


@pytest.fixture
def screen(snapshot, monkeypatch):
    """Compares the screen with its snapshot, on a machine that is the same everywhere."""
    load = runner.Load("cpu", "4 cores", 4, True, 2, 0.5, 3 * 2**30, 16 * 2**30)
    monkeypatch.setattr(runner, "device_loads", lambda store: [load])
    monkeypatch.setattr(runner, "device_choices", lambda: ["auto", "cpu"])
    monkeypatch.setattr(runner, "estimate", lambda *_: runner.Estimate([50.0], 200.0, True))
    # Other packages may add methods and modes.
    monkeypatch.setattr("workbench.tui.new.form.method_names", lambda: ["dt", "rdt-auto", "bc"])
    monkeypatch.setattr("workbench.tui.new.form.MODES", ("random", "adversarial"))

    def compare(name, user):
        assert user.text == snapshot(name=name, extension_class=TextFile)

    return compare


@SIZES
async def test_empty(opened, screen, size):
    async with opened(size) as user:
        screen("runs", user)
        for key, name in (("3", "compare"), ("4", "corrections"), ("6", "tuning"), ("7", "audit")):
            await user.press(key)
            screen(name, user)


@SIZES
async def test_new(opened, screen, log_file, size):
    async with opened(size) as user:
        await user.press("1")
        await user.fill(log_file, "dataset")
        await user.fill("2000", "steps")
        await user.fill("0-2", "seed")
        await user.fill("0.1, 0.3", "rate")
        await user.press("escape", *["down"] * 4, "right", "enter")
        screen("grid", user)
        await user.fill("1.5", "rate")
        screen("refusal", user)


@SIZES
async def test_audit(opened, screen, audited_log, size):
    async with opened(size) as user:
        await user.press("7", "o")
        await user.fill(audited_log)
        await user.press("enter", "enter", "down")
        screen("episodes", user)
        await user.press("]")
        screen("columns", user)


@SIZES
async def test_busy(opened, screen, store, made_up, corrected_run, rooms_run, search, size):
    attack = {"corrupt": "action:random"}
    rooms_run(algo="dt")
    for algo, lead in (("dt", 0), ("rdt", 14)):
        for rate in (0.1, 0.3):
            for seed in range(3):
                made_up(
                    algo=algo, rate=rate, seed=seed, score=60 + lead - 50 * rate + seed, **attack
                )
    corrected_run(name="first try", tags=["best"])
    made_up("failed", algo="dt", seed=7, error="The loss is nan at update 500.", **attack)
    watched = [made_up("running", algo=algo, seed=3, done=0.7, **attack) for algo in ("dt", "rdt")]
    attacker = made_up("running", algo="dt", corrupt="state:adversarial", done=0)
    update_run(store, attacker, stage="training the attacker", stage_done=40, stage_total=100)
    made_up("queued", algo="rdt", corrupt="state:adversarial")
    search()

    async with opened(size, watch=watched) as user:
        screen("runs", user)
        await user.press("d")
        screen("delete", user)
        await user.press("n", "question_mark")
        screen("help", user)
        await user.press("escape", "a", "end", "[")
        screen("replay", user)

        await user.press("3", "slash")
        await user.fill("hopper corrupt:action")
        await user.press("enter")
        for name in ("scores", "iqm", "curves", "against"):
            screen(f"compare-{name}", user)
            await user.press("]")

        user.app.current = 14
        for key, name in (("4", "corrections"), ("5", "database"), ("6", "tuning")):
            await user.press(key)
            screen(name, user)
