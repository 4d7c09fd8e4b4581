"""The form. Its fields, help and bounds come from the methods' specs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from inspect import get_annotations
from itertools import product
from typing import Any, ClassVar, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, VerticalScroll
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, Static

from rdt.datasets import dataset_names
from rdt.errors import InputError
from rdt.planning import Plan
from rdt.spec import ELEMENTS, MODES, PRESETS, RunSpec, find_method, method_names
from rdt.spec.four_rooms import FOUR_ROOMS_ONLY
from workbench import runner
from workbench.tui.widgets.chips import Chips
from workbench.tui.widgets.text import muted

# The settings with a text box of their own, above the advanced ones: label and first value.
BASIC = {
    "dataset": ("Dataset", "hopper-replay"),
    "rate": ("Rate", ""),
    "scale": ("Scale", ""),
    "seed": ("Seeds", "0"),
    "steps": ("Updates", ""),
}
NOT_ADVANCED = {*BASIC, "algo", "corrupt", "preset", "device"}
FOR_FOUR_ROOMS = frozenset({*FOUR_ROOMS_ONLY, "splits"})
MOST_CONSULTED = 200  # of a grid's runs, for what the presets chose
TOGETHER, APART = "together", "one at a time"
HELP = {
    "dataset": "A built-in name, a path or a Minari id. Enter lists those known by name.",
    "seed": "Several, as in 0,1,2 or 0-4, give an interval to compare by.",
    "name": "Optional. Makes the runs a study, which study:NAME finds in any filter.",
    "ray": "Empty for this machine's queue. For Ray: HOST:PORT, auto, or local for a private one.",
    "gpu_share": "On Ray, what a run takes of a GPU: at 0.25, four runs share one.",
    "advanced": "Every other setting of the chosen methods. Commas make a grid.",
}
# The boxes that say where runs go, and are no settings of theirs: what each means when empty.
DESTINATION = {"ray": "none", "gpu_share": str(runner.Destination().gpu_share)}
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


class Form(VerticalScroll, can_focus=False, inherit_bindings=False):
    ALLOW_MAXIMIZE = False
    BINDING_GROUP_TITLE = "Form"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", "Next field", show=False),
        Binding("up", "app.focus_previous", "Previous field", show=False),
    ]

    @dataclass
    class Edited(Message):
        field: str

    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[str, str] = {name: first for name, (_, first) in BASIC.items()} | {
            "name": ""
        }
        self.advanced = Grid(id="advanced-fields")
        self._defaults = DESTINATION
        self._idle = FOR_FOUR_ROOMS  # settings that mean nothing on the chosen data
        self.chips: dict[str, Chips] = {
            "algo": Chips(_methods(), ["dt", "rdt-auto"], True, "algo"),
            **{element: Chips(_attacks(element), ["none"], True, element) for element in ELEMENTS},
            "combine": Chips(
                {
                    TOGETHER: "Each run has every chosen element corrupted at once.",
                    APART: "Each corruption gets runs of its own, as in the paper's tables.",
                },
                [TOGETHER],
                False,
                "combine",
            ),
            "preset": Chips(dict.fromkeys(PRESETS, _help("preset")), ["fast"], True, "preset"),
            "device": Chips({"auto": _help("device")}, ["auto"], False, "device"),
            "advanced": Chips(
                dict.fromkeys(("hide", "show"), HELP["advanced"]), ["hide"], False, "advanced"
            ),
        }

    def compose(self) -> ComposeResult:
        labels = {"algo": "Methods", "name": "Study"} | {name: BASIC[name][0] for name in BASIC}
        order = (
            "dataset",
            "algo",
            "seed",
            "preset",
            "steps",
            *ELEMENTS,
            "combine",
            "rate",
            "scale",
        )
        with Grid(id="basic-fields"):
            for name in (*order, "device", "ray", "name", "advanced"):
                yield Static(muted(labels.get(name, name.capitalize())))
                yield self.chips.get(name) or self._box(name)
        yield self.advanced

    def _box(self, name: str) -> Input:
        suggester = SuggestFromList(dataset_names()) if name == "dataset" else None
        if name == "ray":
            suggester = SuggestFromList(["local", "auto"])
        return Input(
            self.texts.get(name, ""),
            self._defaults.get(name, ""),
            name=name,
            suggester=suggester,
            compact=True,
        )

    def _fields(self) -> dict[str, FieldInfo]:
        """The settings of the chosen methods: first their own, then those of every run."""
        specs = [RunSpec]
        for algo in self.chips["algo"].chosen:
            with suppress(InputError):  # the page says so, when it plans the runs
                specs += [one for one in find_method(algo).spec.mro() if issubclass(one, RunSpec)]
        return {
            name: spec.model_fields[name]
            for spec in sorted(specs, key=lambda spec: -len(spec.mro()))
            for name in get_annotations(spec)
            if name in spec.model_fields
        }

    def study(self) -> runner.Study:
        """Raises InputError if a field cannot be read."""
        known = self._fields()
        if not self.texts.get("dataset", "").strip():
            raise InputError("dataset: give a name or a path, or press Enter for a list.")
        settings: dict[str, Any] = {
            name: runner.split_values(name, text)
            for name, text in self.texts.items()
            if text.strip() and name in known
        }
        settings |= {name: self.chips[name].chosen for name in ("algo", "preset", "device")}
        settings["corrupt"] = self._corruptions()
        ordinary = {"preset": ["fast"], "device": ["auto"], "corrupt": ["none"]}
        return runner.Study(
            self.texts["name"].strip(),
            {
                name: values[0] if len(values) == 1 else values
                for name, values in settings.items()
                if values != ordinary.get(name)
            },
        )

    def destination(self) -> runner.Destination | None:
        """Raises InputError if a field cannot be read."""
        address, share = (self.texts.get(name, "").strip() or None for name in DESTINATION)
        return runner.Destination.parse(address, share)

    def _corruptions(self) -> list[str]:
        attacks = [
            [mode if mode == "none" else f"{element}:{mode}" for mode in self.chips[element].chosen]
            for element in ELEMENTS
        ]
        if self.chips["combine"].chosen == [APART]:
            # An element left at "none" asks for nothing; "none" beside a mode asks for clean runs.
            found = [attack for own in attacks if own != ["none"] for attack in own]
        else:
            found = ["+".join(one for one in mix if one != "none") for mix in product(*attacks)]
        return list(dict.fromkeys(each or "none" for each in found)) or ["none"]

    def load(self, choices: Mapping[str, Any]) -> None:
        """Set the form to one run's choices."""
        common = RunSpec.parse(
            {key: choices[key] for key in choices if key in RunSpec.model_fields}
        )
        kept = {name: self.texts.get(name, "") for name in DESTINATION}
        self.texts = (
            {"name": ""}
            | kept
            | {
                name: _text(value)
                for name, value in choices.items()
                if name not in ("corrupt", *self.chips)
            }
        )
        for box in self.query(Input):
            box.value = self.texts.get(str(box.name), "")
        for name in ("algo", "preset", "device"):
            self.chips[name].choose([getattr(common, name)])
        for element in ELEMENTS:
            self.chips[element].choose([common.attacks.get(element, "none")])
        self.chips["combine"].choose([TOGETHER])
        if choices.keys() - NOT_ADVANCED:
            self.chips["advanced"].choose(["show"])

    def follow(self, plans: Sequence[Plan]) -> None:
        """Offer the settings that suit these runs. An empty box shows what the preset chose."""
        rooms = any(plan.task and plan.task.family == "four-rooms" for plan in plans)
        if self._idle != (idle := frozenset() if rooms else FOR_FOUR_ROOMS):
            self._idle = idle
            self._relist()
        values: dict[str, dict[str, None]] = {}
        for plan in plans[:MOST_CONSULTED]:
            for name, value in plan.spec:
                values.setdefault(name, {})["unset" if value is None else _text(value)] = None
        self._defaults = DESTINATION | {name: " or ".join(texts) for name, texts in values.items()}
        for box in self.query(Input):
            if not box.value and box.name != "dataset":
                box.placeholder = self._defaults.get(str(box.name), "")

    def mark_wrong(self, name: str) -> None:
        for box in self.query(Input):
            box.set_class(box.name == name, "-wrong")

    def help_for(self, widget: Widget | None) -> str:
        if isinstance(widget, Chips):
            return widget.options[widget.current]
        name = str(widget and widget.name)
        field = self._fields().get(name)
        return HELP.get(name) or (f"{field.description} {_bounds(field)}" if field else "")

    def on_input_changed(self, event: Input.Changed) -> None:
        name = str(event.input.name)
        if event.value != self.texts.get(name, ""):
            self.texts[name] = event.value
            self.post_message(self.Edited(name))

    @on(Chips.Changed)
    def _chosen(self, event: Chips.Changed) -> None:
        if event.chips.id in ("algo", "advanced"):
            self._relist()
        self.post_message(self.Edited(str(event.chips.id)))

    def _relist(self) -> None:
        # Textual's annotation refuses a coroutine function, which its documentation offers.
        self.run_worker(self._list_advanced, exclusive=True)  # type: ignore[arg-type]

    async def _list_advanced(self) -> None:
        await self.advanced.remove_children()
        if self.chips["advanced"].chosen == ["show"]:
            # One at a time, so that keys are answered in between.
            for name in (*self._fields(), "gpu_share"):
                if name not in NOT_ADVANCED and (name not in self._idle or self.texts.get(name)):
                    await self.advanced.mount(Static(muted(name)), self._box(name))
            if self.chips["advanced"].has_focus:
                self.chips["advanced"].scroll_visible(top=True, animate=False)

    def offer_devices(self, devices: Iterable[str]) -> None:
        self.chips["device"].options |= dict.fromkeys(devices, _help("device"))
        self.chips["device"].refresh(layout=True)


def _methods() -> dict[str, str]:
    def summary(name: str) -> str:
        try:
            return find_method(name).summary
        except InputError as error:
            return str(error)

    return {name: summary(name) for name in method_names()}


def _attacks(element: str) -> dict[str, str]:
    what = {
        "none": f"Leave the {element}s clean. Choose it beside a mode to compare with clean data.",
        "random": "Replace rewards by noise."
        if element == "reward"
        else f"Add noise to {element}s.",
        "adversarial": "Flip the sign of rewards."
        if element == "reward"
        else f"Move {element}s to where a critic values them least. The critic is trained first.",
        "stuck": "For a run of steps, one column keeps its last good value.",
        "dropped": "One column, or all, reads zero.",
        "nan": "One column, or all, reads NaN. Only a method with an audit can learn from that.",
        "spike": "One column jumps, for one step.",
        "burst": "Random corruption, in runs of steps.",
        "bias": "Whole episodes are logged with an offset.",
    }
    return {mode: what.get(mode, "") for mode in ("none", *MODES)}


def _help(name: str) -> str:
    return RunSpec.model_fields[name].description or ""


def _bounds(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return f"One of {', '.join(map(str, get_args(field.annotation)))}."
    if field.annotation is bool:
        return "true or false."
    limits = [
        f"{words} {getattr(rule, name):,}"
        for rule in field.metadata
        for name, words in BOUNDS.items()
        if hasattr(rule, name)
    ]
    return f"{', '.join(limits).capitalize()}." if limits else ""


def _text(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
