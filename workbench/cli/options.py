"""Arguments and options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from workbench.store import Filter, Run, Store


def complete_run(incomplete: str) -> list[tuple[str, str]]:
    from workbench.store import Store

    runs = [run for run in Store().runs() if str(run.id).startswith(incomplete)]
    return [(str(run.id), f"{run.status} {run.algo}") for run in runs[-50:]]


Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
RunArgument = Annotated[
    str,
    typer.Argument(metavar="RUN", help="An id, a name, or `last`.", autocompletion=complete_run),
]
RunsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="RUN",
        help="Ids, names, ranges such as 3-7, or `last`.",
        autocompletion=complete_run,
        show_default=False,
    ),
]


def _filter(flag: str, metavar: str, description: str) -> object:
    return typer.Option(flag, metavar=metavar, help=description, rich_help_panel="Filters")


Texts = list[str] | None
Columns = Annotated[
    Texts,
    typer.Option(
        metavar="ROLE=NAMES",
        help="Which of a log's columns hold a role, as in state=x,y or episode=trial. May be "
        "repeated. Conventional names need none.",
    ),
]
StatusFilter = Annotated[Texts, _filter("--status", "STATUS", "Only runs in this state.")]
AlgoFilter = Annotated[Texts, _filter("--algo", "NAME", "Only this method.")]
DatasetFilter = Annotated[Texts, _filter("--dataset", "NAME", "Only this dataset; a part will do.")]
CorruptFilter = Annotated[
    Texts, _filter("--corrupt", "TEXT", "Only this corruption: none, state, reward:random, ...")
]
TagFilter = Annotated[Texts, _filter("--tag", "TAG", "Only runs with this tag.")]
StudyFilter = Annotated[Texts, _filter("--study", "NAME", "Only the runs of this study.")]
WhereFilter = Annotated[Texts, _filter("--where", "KEY=VALUE", "Only runs with this setting.")]


def open_store() -> Store:
    """The store, with the states of its runs brought up to date."""
    from workbench.runner import tend
    from workbench.store import Store

    store = Store()
    tend(store)
    return store


def make_filter(**given: list[str] | None) -> Filter:
    """From the filter options, by the names of `Filter`'s fields. Commas part alternatives."""
    from workbench.store import Filter

    values = {key: list(texts or ()) for key, texts in given.items()}
    for key in values.keys() & {"status", "algo", "corrupt"}:
        values[key] = [part for text in values[key] for part in text.split(",")]
    return Filter(**values).check()


def select_runs(store: Store, references: Texts, **filters: Texts) -> list[Run]:
    """The runs named, or all if none is, that pass the filters."""
    wanted = make_filter(**filters)
    for study in wanted.study:
        store.study(study)  # a misspelt study is an error, not an empty list
    return wanted.apply(store.find(references) if references else store.runs())
