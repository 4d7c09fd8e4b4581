import pytest

from rdt.errors import InputError
from workbench.store import Store, query, relations

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"


@pytest.mark.parametrize(
    "sql",
    [
        "delete from runs",
        "update runs set name = 'x' returning id",
        "with x as (select 1) insert into slots select 'cpu', 1 from x",
        "drop table metrics",
        "create temp table t (x)",
        "attach '{folder}/other.db' as other",
        "vacuum",
        "vacuum into '{folder}/copy.db'",
        "pragma user_version = 9",
        "pragma journal_mode = delete",
        "pragma writable_schema = on",
        "update sqlite_master set sql = ''",
        "begin exclusive",
        "select 1; delete from runs",
        "select load_extension('{folder}/nothing')",
        "",
    ],
)
def test_a_query_changes_nothing(store, made_up, tmp_path, sql):
    made_up(reports=1, evaluations=1)
    before = list(store.connection.iterdump()), store.value("PRAGMA user_version")
    with pytest.raises(InputError):
        query(store, sql.format(folder=tmp_path))
    assert (list(store.connection.iterdump()), store.value("PRAGMA user_version")) == before
    assert list(tmp_path.iterdir()) == []


def test_every_table_and_view_can_be_read(store, made_up):
    made_up()
    sizes = {
        one.name: len(query(store, f"select * from {one.name}").rows) for one in relations(store)
    }
    assert (sizes["runs"], sizes["results"], sizes["curves"]) == (1, 1, 5)
    assert sizes["settings"] == len(store.run(1).spec)
    assert query(store, "pragma integrity_check").rows == [("ok",)]


def test_an_endless_query_is_cut_short(store):
    answer = query(store, ENDLESS.format("i"), limit=3)
    assert (answer.rows, answer.truncated) == ([(1,), (2,), (3,)], True)
    with pytest.raises(InputError, match="stopped"):
        query(store, ENDLESS.format("max(i)"), seconds=0.01)
    with pytest.raises(InputError, match="stopped"):
        query(store, ENDLESS.format("max(i)"), cancelled=lambda: True)


def test_columns_of_one_name_are_told_apart(store):
    assert query(store, "select 1 a, 2 a, 3 a_2").columns == ["a", "a_3", "a_2"]


def test_a_home_may_have_any_name(tmp_path):
    assert query(Store(tmp_path / "é ?mode=rw#%20"), "select count(*) from runs").rows == [(0,)]
