import pytest

from rdt.errors import InputError
from tests.made_up_runs import HOSTILE_NAME
from workbench.store import Filter, change_tags, set_name, set_notes


@pytest.fixture
def runs(store, made_up):
    made_up(algo="dt", dataset="hopper-medium", name="Baseline", tags=["old"], reports=1)
    made_up("failed", corrupt="all:random", dataset="hopper-medium-replay", rate=0.1, reports=1)
    made_up(corrupt="state:random", dataset="door", name=HOSTILE_NAME, study="s", reports=1)
    set_notes(store, 2, "Looks\nodd")
    return store.runs()


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("", [1, 2, 3]),
        ("algo:rdt status:finished", [3]),
        ("status:failed,finished", [1, 2, 3]),
        ("dataset:hopper", [1, 2]),
        ("dataset:hopper-medium", [1]),
        ("corrupt:none", [1]),
        ("corrupt:state", [2, 3]),
        ("corrupt:all:random", [2]),
        ("corrupt=state:random", [3]),
        ("rate=1e-1", [2]),
        ("use_returns=true zeta=0", []),
        ("tag:old", [1]),
        ("study:s", [3]),
        ("baseline", [1]),
        ("ODD", [2]),
        (HOSTILE_NAME, [3]),
    ],
)
def test_the_filter_box(runs, text, ids):
    assert [run.id for run in Filter.parse(text).apply(runs)] == ids


def test_runs_are_found_by_id_name_range_or_as_the_last(store, runs):
    found = store.find(["last", "Baseline", "1-2", HOSTILE_NAME])
    assert [run.id for run in found] == [3, 1, 2]
    with pytest.raises(InputError, match=r"means 2 runs \(1, 2\)"):
        store.run("1-2")


@pytest.mark.parametrize("reference", ["4", "", "9" * 30, "²", "1 or 1=1", "\udcff", "5-9"])
def test_a_reference_to_no_run_is_refused(store, runs, reference):
    with pytest.raises(InputError, match="There is no run"):
        store.run(reference)


@pytest.mark.parametrize("text", ["\x1b[2J", "two\nlines", "\udcff", "x" * 201])
def test_text_that_cannot_be_shown_is_refused(store, runs, text):
    with pytest.raises(InputError, match="The name"):
        set_name(store, 1, text)
    with pytest.raises(InputError, match="The tag"):
        change_tags(store, [1], add=[text])
    assert (store.run(1).name, store.run(1).tags) == ("Baseline", ["old"])
