"""Writes commands.md and settings.md from the code: python docs/generate.py"""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from rdt.spec.methods import BUILT_IN
from workbench.cli.choices import describe_setting
from workbench.cli.commands import app

NOTICE = "<!-- Written by docs/generate.py. Change the code, then run that. -->"

COMMANDS = """\
# Commands

Results go to stdout and messages to stderr. With `--json`, a command prints one strict JSON value,
with null for whatever is unknown or not finite. `workbench --install-completion` sets up your shell
to complete commands, datasets, methods, settings and run ids.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | A run that the command waited for did not finish |
| 2 | Bad input |
| 130, 143 | Interrupted by Ctrl-C or SIGTERM |
"""

SETTINGS = """\
# Settings

Choose a setting with `--set KEY=VALUE`, in a [study](studies.md), in the app's form, or as a
keyword of `rdt.train`. Your choice comes first, then the preset, then the default below.
`workbench settings METHOD` shows what the presets choose, and `workbench runs show RUN` what a run
used. `none` clears a setting that allows it.
"""


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(headers)} |", "|" + "---|" * len(headers), *lines]) + "\n"


def command_sections(command: Any, path: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, inner in command.commands.items():
            yield from command_sections(inner, f"{path} {name}")
        return
    parameters = [one for one in command.get_params(typer.Context(command)) if one.name != "help"]
    arguments = [usage(one) for one in parameters if one.param_type_name == "argument"]
    yield f"## {' '.join([path, *arguments])}\n"
    yield inspect.cleandoc(command.help) + "\n"
    if parameters:
        yield table(["Argument", "Meaning"], [(f"`{usage(one)}`", one.help) for one in parameters])


def usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar if parameter.required else f"[{parameter.metavar}]"
        return name if parameter.nargs == 1 else f"{name}..."
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or parameter.name.upper()}"


def setting_sections() -> Iterator[str]:
    """Each setting once, under the methods that have it."""
    owners = defaultdict(list)
    for name, method in BUILT_IN.items():
        for key, field in method.spec.model_json_schema()["properties"].items():
            owners[f"`{key}`", *describe_setting(field).values()].append(name)
    sections = defaultdict(list)
    for row, names in owners.items():
        sections["Every method" if len(names) == len(BUILT_IN) else ", ".join(names)].append(row)
    for title, rows in sections.items():
        yield f"## {title}\n"
        yield table(["Setting", "Values", "Default", "Meaning"], rows)


def pages() -> dict[str, str]:
    commands = command_sections(typer.main.get_command(app), "workbench")
    return {
        "commands.md": "\n".join([NOTICE, COMMANDS, *commands]),
        "settings.md": "\n".join([NOTICE, SETTINGS, *setting_sections()]),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
