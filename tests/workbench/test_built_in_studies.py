"""Every built-in study, shrunk, trains for real in this process and draws what it promises."""

import html
from dataclasses import replace

import pytest

from rdt import training
from rdt.datasets import save_dataset
from rdt.spec import find_method, load_spec
from tests.logs import made_up_log
from workbench import runner
from workbench.analysis.exhibits import Figure, is_empty
from workbench.analysis.report import write_report
from workbench.analysis.views import SEARCH_VIEWS, compare_runs
from workbench.runner.studies import values_of
from workbench.runner.study_evaluations import evaluate_study
from workbench.runner.tuning import tune
from workbench.store import record_events
from workbench.store.lifecycle import mark_ended

TINY = {"seed": 0, "steps": 2, "evaluations": 1, "episodes": 1, "episode_limit": 2, "device": "cpu"}
TINY |= {"attacker_steps": 2, "batch_size": 4, "width": 8, "blocks": 1, "precision": "float32"}
STUDIES = runner.built_in_studies()


def shrunk(study, hopper):
    """One seed, dataset and attack, and two values of whatever a figure is drawn against."""
    points = [point.choices for point in runner.expand(study)]
    figures = study.metadata.get("report", {}).get("figure", [])
    drawn = {figure.get("x") for figure in figures}
    known = {
        key for each in points for key in find_method(each.get("algo", "rdt")).spec.model_fields
    }
    sizes = {key: value for key, value in TINY.items() if key in known}
    if "random_share" not in drawn:
        rooms = points[0]["dataset"].startswith("four-rooms")
        sizes["dataset"] = points[0]["dataset"] if rooms else hopper
    if "corrupt" in points[0] and not any("where" in figure for figure in figures):
        sizes["corrupt"] = points[len(points) // 2]["corrupt"]

    def two(axes):
        varied = {*drawn, "fraction", "dataset"}.intersection(axes)
        return axes | {key: values_of(axes[key])[:2] for key in varied}

    fixed = {key: sizes.pop(key) for key in drawn.intersection(sizes)}
    study = replace(study, settings=two(study.settings) | fixed, grids=list(map(two, study.grids)))
    return runner.override(study, sizes)


def work(store):
    for run in store.runs_with_status("queued"):
        events = []
        training.run(
            load_spec(run.spec),
            folder=store.folder(run.id),
            listener=events.append,
            should_stop=lambda: False,
            dataset_hash=run.dataset_hash,
        )
        record_events(store, run.id, events)
        mark_ended(store, run.id, "finished")


@pytest.fixture(scope="module")
def hopper(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "hopper.hdf5"
    save_dataset(replace(made_up_log(state_size=11), env_id="Hopper-v5"), path)
    return str(path)


@pytest.mark.parametrize("name", STUDIES)
def test_it_runs_through_and_its_report_draws_it(name, store, no_scheduler, hopper, tmp_path):
    study = shrunk(runner.read_study(name), hopper)
    if "tune" in study.metadata:
        tune(store, study, trials=2, on_change=lambda *_: work(store))
    else:
        ids = runner.sweep(store, study).ids
        work(store)
        assert evaluate_study(store, study, ids, processes=1) == {}

    comparison = compare_runs(store, store.runs(), name)
    assert all(group.final for group in comparison.groups)
    write_report(comparison, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for view in SEARCH_VIEWS[1:] if comparison.search else comparison.outline.views:
        exhibit = comparison.exhibit(view)
        assert not is_empty(exhibit), view
        assert f"<h2>{exhibit.title}</h2>" in html.unescape(page)
        if isinstance(exhibit, Figure) and view.kind in ("against", "perturbation"):
            assert all(len(line.points) > 1 for panel in exhibit.panels for line in panel.series)


@pytest.mark.parametrize(
    ("name", "runs"),
    [("table1", 1152), ("table5", 1152), ("table2", 864), ("table6", 864), ("table4", 6)],
)
def test_the_papers_tables_have_the_papers_runs(name, runs):
    assert len(runner.expand(runner.read_study(name))) == runs


def test_the_manual_names_every_study(pytestconfig):
    manual = "".join(page.read_text("utf-8") for page in pytestconfig.rootpath.glob("docs/*.md"))
    assert [name for name in STUDIES if name not in manual] == []
