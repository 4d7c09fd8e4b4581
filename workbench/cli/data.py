"""`workbench data`: look at, fetch, convert and corrupt datasets. See also audit.py."""

from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rdt.columns import listing
from rdt.errors import InputError
from workbench.cli.options import Columns, Force, Json, Texts
from workbench.cli.output import print_fields, print_json, print_table, say
from workbench.cli.stages import showing_stages

if TYPE_CHECKING:
    from rdt.datasets import Trajectories

app = typer.Typer(help="Look at, fetch, convert, corrupt and audit datasets.", no_args_is_help=True)


def complete_dataset(incomplete: str) -> list[str]:
    """Known names. Where none matches, the shell offers files."""
    from rdt.datasets import dataset_names

    return [name for name in dataset_names() if name.startswith(incomplete)]


def _dataset(metavar: str) -> Any:
    return typer.Argument(
        metavar=metavar,
        help="A built-in name, a path or a Minari id.",
        autocompletion=complete_dataset,
    )


Dataset = Annotated[str, _dataset("DATASET")]
In = Annotated[str, _dataset("IN")]
Out = Annotated[
    str,
    typer.Argument(
        metavar="OUT",
        help="FILE.hdf5 (D4RL's layout), .csv, .tsv, .parquet or .npz; with no extension, a "
        "Minari folder or id.",
    ),
]
Env = Annotated[
    str | None,
    typer.Option(metavar="ID", help="The environment, in place of the dataset's own; or `none`."),
]
Fraction = Annotated[float, typer.Option(metavar="F", help="The share of whole episodes to keep.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Draws as a run with this seed does.")]


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the built-in datasets, and those in Minari's folder."""
    from rdt.datasets import list_datasets

    listings = list_datasets()
    if as_json:
        print_json([asdict(listing) for listing in listings])
        return
    for place, (source, group) in enumerate(groupby(listings, lambda one: one.source)):
        if place:
            print()
        if source == "D4RL":
            rows = [(one.name, one.env_id, "yes" if one.local else "no") for one in group]
            print_table([source, "Environment", "Downloaded"], rows)
        else:
            rows = [(one.name, one.env_id, one.summary) for one in group]
            print_table([source.capitalize(), "Environment", "What it is"], rows)


@app.command()
def info(dataset: Dataset, columns: Columns = None, env: Env = None, as_json: Json = False) -> None:
    """Describe a dataset: its size, returns and spaces, and what the reader assumed."""
    from rdt.datasets import describe, source_path
    from rdt.tasks import find_task, fit_to_task, simulator_missing

    data = load(dataset, columns)
    content_hash, task = data.content_hash(), find_task(data, env)
    problems = [simulator_missing(task)] if task else []
    try:
        data = fit_to_task(data, task)
    except InputError as error:
        problems.append(str(error))
    try:
        data.require_finite()
    except InputError as error:
        problems.append(f"{error} `workbench data audit` and rdt-auto repair such values.")
    facts = describe(data)
    notes = [*facts.notes, *filter(None, problems)]
    score = None
    if task and facts.return_mean is not None and task.family != "kitchen":
        score = task.score(facts.return_mean)  # Kitchen's score does not follow from its rewards
    env_id, path = task.env_id if task else None, source_path(dataset)
    if as_json:
        more = {"env_id": env_id, "score_mean": score, "notes": notes, "path": path}
        print_json(asdict(facts) | more | {"columns": data.names, "content_hash": content_hash})
        return

    returns = None
    if facts.return_mean is not None:
        returns = (
            f"{facts.return_mean:,.6g} ± {facts.return_std:,.4g}, "
            f"from {facts.return_min:,.6g} to {facts.return_max:,.6g}"
        )
    outside = facts.actions_outside_bounds
    print_fields(
        {
            "Dataset": facts.name,
            "Path": path,
            "Environment": env_id or "none: runs report held-out action error",
            "Steps": f"{facts.steps:,}",
            "Episodes": f"{facts.episodes:,} ({facts.terminated:,} terminated, "
            f"{facts.episodes - facts.terminated:,} cut off)",
            "Length": f"{facts.length_mean:,.1f}, from {facts.length_min:,} to "
            f"{facts.length_max:,}",
            "Return": returns,
            "Score": None if score is None else f"{score:.1f}",
            "Observations": facts.observations,
            "Actions": facts.actions,
            "Out of bounds": f"the actions of {outside:,} steps, kept as given"
            if outside
            else None,
            "Corrupted by": "; ".join(data.extras.get("corrupted_by", ())),
            "Content hash": content_hash[:20],
            "Notes": "\n".join(notes),
        }
    )


@app.command()
def download(dataset: Dataset, as_json: Json = False) -> None:
    """Fetch one of D4RL's files or a Minari dataset, unless it is here already."""
    from rdt.datasets import download_dataset, is_local

    had = is_local(dataset)
    with showing_stages() as listener:
        path = download_dataset(dataset, listener)
    if had:
        say(f"{dataset} needs no download.")
    if as_json:
        print_json({"name": dataset, "path": path, "downloaded": not had})
    elif path:
        print(path)


@app.command()
def convert(
    source: In,
    out: Out,
    columns: Columns = None,
    env: Env = None,
    fraction: Fraction = 1.0,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Copy a dataset, or some of its episodes, into the format that OUT implies."""
    from rdt.datasets import save_dataset, unused_target
    from rdt.spec import RunSpec

    spec = RunSpec.parse({"dataset": source, "fraction": fraction, "seed": seed})
    target = unused_target(source, out, force)
    data = _with_env(load(source, columns), env).subsample(spec.fraction, spec.seed)
    for note in data.notes:
        say(note)
    report_written(data, save_dataset(data, target, force=force), as_json)


@app.command()
def corrupt(
    source: In,
    out: Out,
    attacks: Annotated[
        list[str] | None,
        typer.Option(
            "--corrupt",
            metavar="ELEMENT:MODE",
            help="state, action, reward or all; and a mode, as for `train`. May be repeated.",
            show_default="all:random",
        ),
    ] = None,
    rate: Annotated[
        float, typer.Option(metavar="R", help="The chance that a step is corrupted.")
    ] = 0.3,
    scale: Annotated[float, typer.Option(metavar="S", help="The size ε of the corruption.")] = 1.0,
    columns: Columns = None,
    env: Env = None,
    fraction: Fraction = 1.0,
    seed: Seed = 0,
    attacker_steps: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Updates of the IQL behind adversarial corruption.",
            show_default="as under the fast preset",
        ),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a corrupted copy. Which steps changed is kept in it, under `infos/corrupted`."""
    from rdt import corruption
    from rdt.datasets import save_dataset, unused_target
    from rdt.spec import Situation, resolve
    from rdt.tasks import find_task, fit_to_task

    choices = {"dataset": source, "corrupt": attacks or "all:random", "rate": rate, "scale": scale}
    choices |= {"fraction": fraction, "seed": seed}
    if attacker_steps is not None:
        choices["attacker_steps"] = attacker_steps
    spec = resolve(choices, Situation())
    if not spec.corrupt:
        raise InputError("There is nothing to corrupt. For a plain copy, use `data convert`.")
    target = unused_target(source, out, force)
    data = _with_env(load(source, columns), env)
    for note in data.notes:
        say(note)
    clean = fit_to_task(data, find_task(data)).subsample(fraction, seed)
    with showing_stages() as listener:
        corrupted = corruption.corrupt(clean, spec, listener)

    recipe = f"{'+'.join(spec.corrupt)} at rate {rate:g}, scale {scale:g}, seed {seed}"
    history = [*clean.extras.get("corrupted_by", ()), recipe]
    data = replace(corrupted.data, extras=clean.extras | {"corrupted_by": history})
    path = save_dataset(data, target, force=force, masks=corrupted.masks)
    counts = {element: int(mask.sum()) for element, mask in corrupted.masks.items()}
    report_written(data, path, as_json, corrupted=counts)
    if not as_json:
        print_table(
            ["Element", "Mode", "Steps changed", "Share"],
            [
                (element, mode, f"{counts[element]:,}", f"{counts[element] / data.steps:.1%}")
                for element, mode in spec.attacks.items()
            ],
            right=["Steps changed", "Share"],
        )


def load(dataset: str, columns: Texts) -> Trajectories:
    from rdt.datasets import load_dataset

    with showing_stages() as listener:
        return load_dataset(dataset, listener, columns=";".join(columns or ()))


def _with_env(data: Trajectories, env: str | None) -> Trajectories:
    """`data`, recording `env` in place of its own environment."""
    from rdt.datasets.trajectories import ENV_EXTRAS
    from rdt.tasks import find_task, fit_to_task

    if env is None or env == data.env_id:
        return data
    task = find_task(data, env)
    extras = {key: value for key, value in data.extras.items() if key not in ENV_EXTRAS}
    return replace(fit_to_task(data, task), env_id=task.env_id if task else None, extras=extras)


def report_written(data: Trajectories, path: Path, as_json: bool, **more: Any) -> None:
    if as_json:
        sizes = {"episodes": data.episodes, "steps": data.steps}
        print_json({"path": path, "env_id": data.env_id, "not_copied": data.unread} | sizes | more)
    else:
        say(f"Wrote {data.steps:,} steps in {data.episodes:,} episodes to {path}.")
    if data.unread:
        say(f"Not copied, so keep the original: {listing(data.unread)}.", style="yellow")
