import numpy as np
import pytest

from rdt.corrections import RECORD_FILE, CorrectionRecord, ElementRecord, save_record
from workbench.runner.corrections import Change, Tally, changes, episode_part, tallies

# Two episodes. The rewards' steps are: hit, untouched, miss | false alarm, hit.
REWARDS = ElementRecord(
    given=np.array([9, 1, 9, 1, 9], np.float32),
    corrected=np.array([2, 1, 9, 3, 4], np.float32),
    changed=np.array([1, 0, 0, 1, 1], bool),
    clean=np.ones(5, np.float32),
    corrupt=np.array([1, 0, 1, 0, 1], bool),
)
ACTIONS = ElementRecord(np.zeros((5, 2)), np.eye(5, 2)[::-1], np.array([0, 0, 0, 1, 1], bool))
RECORD = CorrectionRecord(20, np.array([0, 3, 5]), {"action": ACTIONS, "reward": REWARDS})


def test_tallies_judge_only_where_the_truth_is_known():
    assert tallies(RECORD, "reward") == [Tally(0, 3, 1, 1, 0, 1), Tally(1, 2, 2, 1, 1, 0)]
    assert tallies(RECORD, "action")[1] == Tally(1, 2, 2, None, None, None)


def test_changes_are_placed_by_episode_and_step():
    assert [(c.episode, c.step, c.verdict) for c in changes(RECORD, "reward")] == [
        (0, 0, "hit"),
        (0, 2, "miss"),
        (1, 0, "false-alarm"),
        (1, 1, "hit"),
    ]
    assert changes(RECORD, "reward", 1, only="hit") == [Change(1, 1, "hit", 9, 4, 1)]
    assert len(changes(RECORD, "reward", only="changed")) == 3
    assert changes(RECORD, "action", 1)[0] == Change(1, 0, "changed", [0, 0], [0, 1], None)
    assert episode_part(RECORD, "reward", 1).corrected.tolist() == [3, 4]


@pytest.fixture
def run_id(store, made_up):
    run_id = made_up()
    store.folder(run_id).mkdir(parents=True)
    save_record(RECORD, store.folder(run_id) / RECORD_FILE)
    return run_id


def test_the_command_lists_false_alarms(cli, run_id):
    place = {"element": "reward", "episode": 1, "step": 0, "verdict": "false-alarm"}
    printed = cli("runs", "corrections", run_id, "--only", "false-alarm", "--json")
    assert printed.json == [place | {"given": 1, "corrected": 3, "clean": 1}]
    last_row = cli("runs", "corrections", run_id).out.splitlines()[-1]
    assert last_row.split() == ["reward", "1", "2", "2", "1", "1", "0"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--episode", "2"], "Choose 0 to 1"),
        (["--element", "state"], "Choose action or reward"),
        (["--only", "mis"], "Did you mean 'miss'"),
        (["--element", "action", "--only", "miss"], "no miss can be known"),
    ],
)
def test_the_command_refuses_what_the_record_lacks(cli, run_id, flags, message):
    printed = cli("runs", "corrections", run_id, *flags)
    assert (printed.status, message in printed.err) == (2, True)
