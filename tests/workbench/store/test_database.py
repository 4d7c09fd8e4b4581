import multiprocessing
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from rdt.errors import InputError
from rdt.events import Report
from workbench.store import Store, Watcher, change_tags, record_events, set_name
from workbench.store.database import VERSION
from workbench.store.lifecycle import add_run, delete_runs

SPEC = {"algo": "dt", "preset": "fast", "seed": 0, "steps": 50, "corrupt": []}


def add(store):
    names = dict.fromkeys(("dataset", "dataset_hash", "identity", "group_id"), "x")
    return add_run(store, spec=SPEC, choices={}, **names)


def write(home, barrier):
    barrier.wait()
    store = Store(home)
    run_id = add(store)
    for step in range(1, 51):
        record_events(store, run_id, [Report(step, 0.0, 1.0, {"loss": run_id}, {})])


def read(home, barrier):
    barrier.wait()
    watcher = Watcher(Store(home))
    for _ in range(300):
        watcher.refresh()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_sixteen_writers_and_a_reader_share_a_new_database(tmp_path):
    Store(tmp_path / "other").close()  # so that the children inherit the imports
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(17)
    jobs = [context.Process(target=job, args=(tmp_path, barrier)) for job in [write] * 16 + [read]]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()

    assert [job.exitcode for job in jobs] == [0] * 17
    store = Store(tmp_path)
    assert store.value("SELECT count(*) FROM metrics WHERE value = run_id") == 16 * 50
    assert store.value("SELECT count(*) FROM _sqlite_migrations") == VERSION
    assert store.value("PRAGMA user_version") == VERSION
    assert store.value("PRAGMA journal_mode") == "wal"


def test_a_newer_database_is_refused_and_left_alone(store):
    store.rows(f"PRAGMA user_version = {VERSION + 1}")
    with pytest.raises(InputError, match="Upgrade rdt-workbench"):
        Store(store.home)
    assert store.value("PRAGMA user_version") == VERSION + 1


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "runs.db").write_text("my notes " * 100)
    with pytest.raises(InputError, match=r"Cannot open .*runs\.db: file is not a database"):
        Store(tmp_path)
    assert (tmp_path / "runs.db").read_text() == "my notes " * 100


def test_a_home_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(InputError, match="WORKBENCH_HOME"):
        Store(tmp_path / "home")


def test_a_failed_transaction_leaves_nothing(store):
    def fail():
        with store.transaction():
            add(store)
            store.rows("INSERT INTO tags VALUES (99, 'of no run')")

    revision = store.revision()
    with pytest.raises(sqlite3.IntegrityError):
        fail()
    assert (store.ids(), store.revision()) == ([], revision)


def test_threads_share_a_store(store):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: add(store), range(12))) == list(range(1, 13))


def test_the_id_of_a_deleted_run_is_not_used_again(store):
    delete_runs(store, [add(store)])
    assert add(store) == 2


def test_a_watcher_sees_each_change_once(store):
    first, second = add(store), add(store)
    watcher = Watcher(Store(store.home))
    assert watcher.refresh() == {first, second}
    assert watcher.refresh() == set()

    set_name(store, first, "renamed")
    assert watcher.refresh() == {first}
    change_tags(store, [second], add=["best"])
    assert watcher.refresh() == {second}
    assert (watcher.runs[first].name, watcher.runs[second].tags) == ("renamed", ["best"])

    delete_runs(store, [first])
    third = add(store)
    assert watcher.refresh() == {first, third}
    assert list(watcher.runs) == [second, third]


def test_a_poll_that_finds_nothing_reads_only_the_clock(store):
    add(store)
    watcher, statements = Watcher(store), []
    watcher.refresh()
    store.connection.set_trace_callback(statements.append)
    watcher.refresh()
    assert statements == ["SELECT revision FROM clock"]
