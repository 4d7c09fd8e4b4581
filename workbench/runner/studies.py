"""Studies: grids of settings, read from TOML files or made from flags and forms."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from rdt.columns import columns_text
from rdt.errors import InputError, unknown
from rdt.files import check_output, full_path, replacing

FORMAT_VERSION = 1
MOST_RUNS = 20_000
LARGEST_FILE = 1_000_000  # bytes
METADATA = {"title": str, "description": str, "report": dict, "tune": dict, "evaluate": dict}
SWEEP_FLAGS = ("algo", "seed", "preset", "steps", "device")
TRAIN_FLAGS = (*SWEEP_FLAGS, "columns", "env", "corrupt", "rate", "scale", "fraction")


@dataclass(frozen=True)
class Study:
    """Each key of `settings` and of a grid is an axis: a value, or a list of values or tables."""

    name: str  # "" for runs that join no study
    settings: dict[str, Any] = field(default_factory=dict)  # shared by every grid
    grids: list[dict[str, Any]] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    overrides: dict[str, Any] = field(default_factory=dict)  # axes that win over all the others
    source: str = ""  # the built-in name or the path that it was read from


def override(study: Study, axes: Mapping[str, Any]) -> Study:
    return replace(study, overrides=study.overrides | dict(axes))


def values_of(axis: Any) -> list[Any]:
    return list(axis) if isinstance(axis, list | tuple) else [axis]


def split_values(key: str, text: str) -> list[Any]:
    """The values in a flag or a field, parted by commas. Seeds take ranges too, such as 0-4."""
    if key == "dataset" and text and os.path.exists(full_path(text)):  # noqa: PTH110
        return [text]
    if key == "columns":  # its commas part names
        return [text]
    values: list[Any] = []
    for part in filter(None, map(str.strip, text.split(","))):
        if key.endswith("seed") and (span := re.fullmatch(r"([0-9]{1,10})-([0-9]{1,10})", part)):
            first, last = map(int, span.groups())
            if not 0 <= last - first < MOST_RUNS - len(values):
                raise InputError(f"{key} = {part}: a range must rise, by under {MOST_RUNS:,}.")
            values += range(first, last + 1)
        else:
            values.append(part if key in ("dataset", "env", "algo") else _typed(part))
    if not values:
        raise InputError(f"{key} needs a value.")
    return values


def _typed(text: str) -> Any:
    """Numbers and booleans as such, so that a saved study reads well."""
    plain = re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e-?[0-9]{1,2})?", text)
    return json.loads(text) if plain else text


def _built_in() -> dict[str, Traversable]:
    found = (files("rdt_data") / "studies").iterdir()
    return {file.name.removesuffix(".toml"): file for file in found if file.name.endswith(".toml")}


def built_in_studies() -> dict[str, str]:
    """The title of each, by name."""
    return {name: read_study(name).metadata.get("title", "") for name in sorted(_built_in())}


def read_study(name: str | Path) -> Study:
    """A built-in study, or a file. A file's datasets are looked for beside it first."""
    built_in = _built_in()
    if isinstance(name, str) and name in built_in:
        return _parse(built_in[name].read_bytes(), name, source=name)
    path = full_path(name)
    if not path.is_file():
        if path.suffix or path.exists():
            raise InputError(f"There is no study file {path}. Check the path.")
        raise unknown("study", str(name), built_in)
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is over {LARGEST_FILE:,} bytes. A study is a short TOML file.")
    return _parse(path.read_bytes(), path.stem, source=str(path), folder=path.parent)


def _parse(content: bytes, name: str, source: str, folder: Path | None = None) -> Study:
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text. Save the study as UTF-8 TOML.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid TOML: {error}.") from None

    def take(key: str, kind: type, default: Any = None) -> Any:
        value = document.pop(key, default)
        if not isinstance(value, kind):
            wanted = {str: "text", int: "a whole number", dict: "a table"}[kind]
            raise InputError(f"In {source}, {key} must be {wanted}.")
        return value

    if take("format", int, FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{source} was written by a newer RDT Workbench. Upgrade to read it.")
    name = take("name", str, name)
    metadata = {key: take(key, kind) for key, kind in METADATA.items() if key in document}
    if folder:
        document = _with_full_paths(document, folder)
    overrides, grids = take("override", dict, {}), values_of(document.pop("grid", []))
    if not all(isinstance(grid, dict) for grid in grids):
        raise InputError(f"In {source}, begin each grid with a line [[grid]].")
    return Study(name, document, grids, metadata, overrides, source)


def _with_full_paths(value: Any, folder: Path, key: str = "") -> Any:
    """`value`, with each dataset that is a file in `folder` named by its absolute path.

    A table of columns becomes text, so that it is one value and not an axis.
    """
    from rdt.datasets.catalogue import BUILT_IN

    if key == "columns" and isinstance(value, dict):
        return columns_text(value)
    if isinstance(value, dict):
        return {key: _with_full_paths(item, folder, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_full_paths(item, folder, key) for item in value]
    if key == "dataset" and isinstance(value, str) and value and value not in BUILT_IN:
        return str(folder / value) if os.path.exists(folder / value) else value  # noqa: PTH110
    return value


def study_text(study: Study) -> str:
    """The study as TOML, meaning the same from any folder."""
    import tomli_w

    def short(axes: Mapping[str, Any]) -> dict[str, Any]:
        lists = {key: [_storable(value) for value in values_of(axes[key])] for key in axes}
        alone = {
            key for key in lists if len(lists[key]) == 1 and not isinstance(lists[key][0], dict)
        }
        return {key: values[0] if key in alone else values for key, values in lists.items()}

    tables = {"grid": list(map(short, study.grids)), "override": short(study.overrides)}
    axes = short(study.settings) | {key: table for key, table in tables.items() if table}
    head = {"format": FORMAT_VERSION} | ({"name": study.name} if study.name else {})
    return tomli_w.dumps(head | study.metadata | _with_full_paths(axes, Path.cwd()))


def _storable(value: Any) -> Any:
    """TOML has no null, and in a study a list is an axis, so a mix of corruptions is text."""
    if isinstance(value, list | tuple):
        return "+".join(map(str, value)) or "none"
    return "none" if value is None else value


def write_study(study: Study, path: Path, force: bool = False) -> None:
    check_output(path, force)
    with replacing(path) as draft:
        draft.write_text(study_text(study), encoding="utf-8")


def command_line(study: Study, extra: Sequence[str] = ()) -> str:
    """The shell command that does what `sweep(store, study)` does, with `extra` words."""
    if study.source:
        flags = _flags(study.overrides, SWEEP_FLAGS)
        return shlex.join(["workbench", "sweep", study.source, *flags, *extra])
    axes = study.settings | study.overrides
    if study.grids or any(isinstance(v, dict) for axis in axes.values() for v in values_of(axis)):
        raise InputError("No one command makes this study. Save it, and sweep the file.")
    datasets = [str(name) for name in values_of(axes.pop("dataset", []))]
    datasets = [f"./{name}" if name.startswith("-") else name for name in datasets]
    joining = [f"--study={study.name}"] if study.name else []
    flags = _flags(axes, TRAIN_FLAGS)
    return shlex.join(["workbench", "train", *datasets, *flags, *joining, "--reuse", *extra])


def _flags(axes: Mapping[str, Any], own: tuple[str, ...]) -> list[str]:
    """`own` are the settings for which the command has a flag."""
    flags = []
    for key, axis in axes.items():
        texts = [_text(value) for value in values_of(axis)]
        if key == "corrupt":  # a file may write a mix with commas, which here would make a grid
            texts = [text.replace(",", "+") for text in texts]
        if key in own:
            flags += [f"--{key}", ",".join(texts)]
        elif key == "dataset":
            flags += [word for text in texts for word in ("--dataset", text)]
        else:
            flags += ["--set", f"{key}={','.join(texts)}"]
    return flags


def _text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(_storable(value))
