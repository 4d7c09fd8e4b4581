"""The flags that choose a run's settings, and `workbench settings`, which lists them all."""

from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from rdt.errors import InputError
from workbench.cli.options import Json, Texts
from workbench.cli.output import print_json, print_table, say
from workbench.wording import setting_text

PANEL = "Settings (commas make a grid)"


class WithSettings(TyperCommand):
    """A command whose flags take their help from the spec, which is too slow to import sooner."""

    def get_params(self, ctx: Any) -> list[Any]:
        from rdt.spec import RunSpec, method_names

        for option in self.params:
            if isinstance(option, TyperOption) and not option.help:
                option.help = RunSpec.model_fields[str(option.name)].description
                if option.name == "algo":
                    option.help = f"{option.help} One of: {', '.join(method_names())}."
        return super().get_params(ctx)


def _complete_method(incomplete: str) -> list[str]:
    from rdt.spec import method_names

    return [name for name in method_names() if name.startswith(incomplete)]


def _complete_setting(incomplete: str) -> list[str]:
    from rdt.spec import find_method, method_names

    keys = {key for name in method_names() for key in find_method(name).spec.model_fields}
    return [f"{key}=" for key in sorted(keys) if key.startswith(incomplete)]


def _setting(metavar: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, rich_help_panel=PANEL, **more)


Algo = Annotated[Texts, _setting("NAME", autocompletion=_complete_method)]
Datasets = Annotated[Texts, _setting("DATASET", "--dataset")]
Env = Annotated[Texts, _setting("ID")]
Corrupt = Annotated[Texts, _setting("ELEMENT:MODE")]
Rate = Annotated[Texts, _setting("R")]
Scale = Annotated[Texts, _setting("S")]
Fraction = Annotated[Texts, _setting("F")]
Seed = Annotated[Texts, _setting("N")]
Preset = Annotated[Texts, _setting("NAME")]
Steps = Annotated[Texts, _setting("N")]
Device = Annotated[Texts, _setting("D")]
Assignments = Annotated[
    Texts,
    _setting(
        "KEY=VALUE",
        "--set",
        help="Any setting; `workbench settings` lists them. May be repeated.",
        autocompletion=_complete_setting,
    ),
]


def chosen_axes(assignments: Texts, **flags: Texts) -> dict[str, list[Any]]:
    """The values of each setting that a flag or --set names."""
    from workbench.runner import split_values

    if mix := flags.get("corrupt"):  # repeating this flag makes a mix; only commas make a grid
        alternatives = (map(str, split_values("corrupt", text)) for text in mix)
        flags["corrupt"] = list(map("+".join, product(*alternatives)))
    if mapping := flags.get("columns"):
        flags["columns"] = [";".join(mapping)]
    texts = {key: given for key, given in flags.items() if given}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        key = key.strip().replace("-", "_")
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, as in --set width=64, not {assignment!r}.")
        if key in texts:
            raise InputError(f"{key} is set twice. Keep one; for a grid, write {key}=A,B.")
        texts[key] = [text]
    return {key: [v for text in texts[key] for v in split_values(key, text)] for key in texts}


def settings(
    algo: Annotated[
        str, typer.Argument(metavar="METHOD", help="A method.", autocompletion=_complete_method)
    ] = "rdt-auto",
    as_json: Json = False,
) -> None:
    """List a method's settings: what `--set` and a study may choose."""
    from rdt.spec import Situation, find_method, resolve

    presets = {
        preset: resolve({"dataset": "", "algo": algo, "preset": preset}, Situation()).model_dump()
        for preset in ("fast", "paper")
    }
    rows = [
        {"setting": key}
        | {preset: setting_text(values[key]) for preset, values in presets.items()}
        | describe_setting(field)
        for key, field in find_method(algo).spec.model_json_schema()["properties"].items()
    ]
    if as_json:
        print_json(rows)
        return
    keys = ("setting", *presets, "values", "meaning")
    print_table([key.capitalize() for key in keys], [[row[key] for key in keys] for row in rows])
    say("The presets' values are for clean data of an unknown task. Some follow the run's own.")


def describe_setting(field: Mapping[str, Any]) -> dict[str, str]:
    """From a setting's JSON schema."""
    default = setting_text(field.get("default", ""))
    return {"values": _values(field), "default": default, "meaning": field.get("description", "")}


def _values(field: Mapping[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(map(_values, field["anyOf"]))
    if "enum" in field:
        return ", ".join(map(str, field["enum"]))
    words = {"string": "text", "array": "text", "boolean": "true, false", "null": "none"}
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = [f"{sign} {field[key]:,.10g}" for key, sign in signs.items() if key in field]
    kind = str(field.get("type", "text"))
    return f"{words.get(kind, kind)} {', '.join(bounds)}".strip()
