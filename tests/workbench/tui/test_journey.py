"""The main job, with real workers and a real scheduler."""

import subprocess
import sys

from workbench import runner


async def test_configure_launch_watch_stop_resume_compare(opened, store, log_file):
    runner.set_slots(store, "cpu", 2)
    async with opened() as user:
        assert "No runs yet" in user.text

        await user.press("1")
        await user.fill(log_file, "dataset")
        await user.fill("2000", "steps")
        await user.press("escape", *["down"] * 6, "right", "enter")  # reward: random
        user.app.screen.form.chips["advanced"].choose(["show"])
        await user.settle()
        for name, value in {"width": 8, "blocks": 1, "context": 2, "batch_size": 4}.items():
            await user.fill(str(value), name)
        assert "2 runs" in user.text
        assert "--corrupt reward:random" in " ".join(user.text.replace("│", "").split())

        await user.press("ctrl+r")
        dt, rdt = user.app.selected
        charts = user.app.screen.viewer.charts
        await user.until(lambda: charts.plots and len(charts.plots[0].series) == 2)
        assert [plot.title for plot in charts.plots[:2]] == ["loss", "corrected rewards"]

        await user.press("x", "y")
        await user.until(lambda: not any(run.live for run in user.app.runs.values()))
        stopped = store.run(rdt)
        assert stopped.status == "stopped"
        assert 0 < stopped.step < 2000
        await user.until("stopped at")

        await user.press("r")
        await user.until(lambda: all(run.status == "finished" for run in user.app.runs.values()))
        assert store.run(rdt).attempts == 2
        await user.press("]", "]")
        assert "Evaluated update 2,000" in user.text

        await user.press("3")
        table = user.app.screen.exhibit.exhibit
        assert {"dt", "rdt-auto"} <= {*table.columns, *(c.text for row in table.rows for c in row)}
        assert "held-out" in user.text.lower()

        await user.press("4")
        changed = store.run(rdt).corrections["reward"].count
        assert f"{changed:,} changed" in user.text
    assert store.run(dt).choices["width"] == 8


def test_no_page_loads_a_heavy_library():
    script = """
import sys
from pkgutil import resolve_name
from workbench.tui.app import PAGES
heavy = {"torch", "gymnasium", "mujoco", "matplotlib", "scipy", "minari", "optuna"}
resolve_name(PAGES["runs"].page)
print(sorted((heavy | {"numpy", "pydantic"}) & sys.modules.keys()))
[resolve_name(entry.page) for entry in PAGES.values()]
print(sorted(heavy & sys.modules.keys()))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["[]", "[]"], done.stderr
