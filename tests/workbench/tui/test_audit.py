from pathlib import Path

import numpy as np

from rdt.corrections import RECORD_FILE, CorrectionRecord, ElementRecord, save_record


async def test_a_log_is_mapped_audited_and_repaired(opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    swing = np.sin(np.arange(200) / 7).round(3)
    lines = [f"{at // 100},{'' if at == 42 else x},{x / 2},{-x}" for at, x in enumerate(swing)]
    original = "\n".join(["episode,[red]tilt,action,reward", *lines])
    Path("rig.csv").write_text(original)
    async with opened((80, 24)) as user:
        await user.press("7", "o")
        await user.fill("rig.csv")
        await user.press("enter")
        assert "No column has a conventional name" in " ".join(user.text.split())

        await user.press("c")
        await user.fill("state=[red]tilt")
        await user.press("enter", "]")
        assert "200 steps" in user.text
        assert "[red]tilt" in user.text

        for key in "sf":
            await user.press(key)
            await user.fill("rig.csv")
            await user.press("enter", "y")
            assert "is the original" in user.messages[-1]
            await user.press(key, "enter")
    assert Path("rig.csv").read_text() == original
    repaired = np.loadtxt("rig-repaired.csv", delimiter=",", skiprows=1)
    assert abs(repaired[42, 1] - swing[42]) < 0.2
    assert Path("rig-flags.csv").read_text().splitlines()[1 + 3 * 42].endswith(",1,[red]tilt")


async def test_a_corrected_state_is_shown_at_its_column(opened, made_up, store):
    run_id = made_up(algo="rdt", corrupt="reward:random")
    corrected = np.ones((10, 3), np.float32)
    given = corrected.copy()
    given[[2, 6], [2, 1]] = 77, np.nan
    part = ElementRecord(given, corrected, (given != corrected).any(1))
    record = CorrectionRecord(9, np.array([0, 10]), {"state": part}, {"state": ["x", "y", "tilt"]})
    store.folder(run_id).mkdir(parents=True, exist_ok=True)
    save_record(record, store.folder(run_id) / RECORD_FILE)
    async with opened((80, 24)) as user:
        await user.press("4")
        assert "episode 0, state tilt" in user.text
        rows = [
            line.split("││")[1].split() for line in user.text.splitlines() if "changed  " in line
        ]
        assert [(row[2], row[-2]) for row in rows] == [("77", "tilt"), ("nan", "y")]
