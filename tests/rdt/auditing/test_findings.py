import numpy as np
import pytest
from safetensors.numpy import save_file

import rdt
from rdt.auditing import Findings, load_findings
from rdt.errors import InputError
from rdt.spec import ELEMENTS
from tests.logs import made_up_log
from tests.rdt.auditing.rig import corrupted, pendulums


def test_summaries():
    data = made_up_log([2, 4, 3])
    cells = {
        each: np.zeros((9, size), bool) for each, size in zip(ELEMENTS, (5, 3, 1), strict=True)
    }
    cells["state"][[0, 2, 3], 4] = cells["state"][2, 1] = cells["reward"][[0, 1], 0] = True
    scores = {each: np.where(cells[each].any(1), 50, -50).astype("f") for each in ELEMENTS}
    scores["action"][:] = np.log(1 / 3)
    findings = Findings(data, data, scores, cells)

    assert findings.rates == pytest.approx({"state": 3 / 9, "action": 0.25, "reward": 2 / 9})
    assert findings.columns("state", 2) == [1, 4]
    assert [each[:3] for each in findings.worst_episodes()] == [
        (0, 1.0, {"state": 1, "action": 0, "reward": 2}),
        (1, 0.5, {"state": 2, "action": 0, "reward": 0}),
    ]
    columns = [each[:4] for each in findings.worst_columns(2)]
    assert columns == [("state", 4, 3 / 9, 3), ("reward", 0, 2 / 9, 2)]


def test_findings_are_saved_and_tied_to_their_data(tmp_path):
    clean, path = pendulums(episodes=2, finals=True), tmp_path / "audit.safetensors"
    data = corrupted(clean, "all:nan").data
    findings = rdt.audit(data)
    findings.save(path)
    loaded = load_findings(path, data)
    assert loaded.repaired.content_hash() == findings.repaired.content_hash()
    assert all(np.array_equal(loaded.scores[each], findings.scores[each]) for each in ELEMENTS)

    with pytest.raises(InputError, match="already exists"):
        findings.save(path)
    with pytest.raises(InputError, match="other data"):
        load_findings(path, clean)
    save_file({}, path, {"format": "2", "dataset": ""})
    with pytest.raises(InputError, match="newer"):
        load_findings(path, data)
    path.write_text("no audit")
    with pytest.raises(InputError, match="not a readable audit"):
        load_findings(path, data)
