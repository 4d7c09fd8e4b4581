"""The settings that every run has. A method's spec adds its own, in the same flat namespace."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from rdt.columns import columns_text
from rdt.errors import InputError, unknown

Element = Literal["state", "action", "reward"]
Preset = Literal["fast", "paper", "paper-code"]

ELEMENTS: tuple[Element, ...] = get_args(Element)
PRESETS: tuple[Preset, ...] = get_args(Preset)
MODES = ("random", "adversarial", "stuck", "dropped", "nan", "spike", "burst", "bias")
SEEDS = ("seed", "sample_seed", "corruption_seed", "eval_seed")
LARGEST_SEED = 2**32 - 1
MOST_STEPS = 2**24  # AdamW counts its steps in float32, which can count no further


class RunSpec(BaseModel):
    """A run's settings. Defaults stand where neither the user nor the preset chooses."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    dataset: str = Field(description="A built-in name, a path or a Minari id.")
    columns: str | None = Field(
        None,
        description="Which of a log's columns hold what, where their names are not conventional: "
        "as in state=x,y; action=torque; reward=profit; episode=trial.",
    )
    algo: str = Field("rdt-auto", description="The method.")
    preset: Preset = Field(
        "fast",
        description="fast: the best score per second. paper: the publication's recipe. "
        "paper-code: the same, with the values of its released code.",
    )
    env: str | None = Field(
        None,
        description="The Gymnasium environment to evaluate in; by default the dataset's own. "
        "With 'none', held-out action error is reported instead.",
    )
    fraction: float = Field(1.0, gt=0, le=1, description="The share of whole episodes to keep.")

    corrupt: tuple[str, ...] = Field(
        (),
        description="ELEMENT:MODE, where ELEMENT is state, action, reward or all, and MODE is "
        f"one of {', '.join(MODES)}.",
    )
    rate: float = Field(0.3, ge=0, le=1, description="The chance that a step is corrupted.")
    scale: float = Field(1.0, ge=0, le=1e6, description="The size ε of the corruption.")
    attacker_steps: int = Field(
        3_000_000,
        ge=1,
        le=MOST_STEPS,
        description="Updates of the IQL behind adversarial corruption.",
    )

    audit: bool = Field(False, description="Audit the data, and learn from the repaired copy.")

    seed: int = Field(
        0, ge=0, le=LARGEST_SEED, description="Seeds training, and whatever has no seed of its own."
    )
    sample_seed: int | None = Field(
        None, ge=0, le=LARGEST_SEED, description="Seeds the choice of episodes."
    )
    corruption_seed: int | None = Field(
        None, ge=0, le=LARGEST_SEED, description="Seeds the corruption."
    )
    eval_seed: int | None = Field(
        None, ge=0, le=LARGEST_SEED, description="Seeds the evaluation episodes."
    )

    steps: int = Field(100_000, ge=1, le=MOST_STEPS, description="Updates to train for.")
    batch_size: int = Field(64, ge=1, le=65_536, description="Samples in an update.")
    learning_rate: float = Field(1e-4, gt=0, description="The peak learning rate.")
    warmup: float = Field(
        0.0, ge=0, le=1, description="The share of the run over which the rate rises from zero."
    )
    schedule: Literal["constant", "linear", "cosine"] = Field(
        "constant", description="How the rate falls after the warm-up."
    )
    final_rate: float = Field(
        0.0, ge=0, le=1, description="The share of the peak at which a falling rate stops."
    )
    weight_decay: float = Field(0.0, ge=0, description="AdamW's decoupled weight decay.")
    clip_norm: float | None = Field(None, gt=0, description="The largest gradient norm.")

    evaluations: int = Field(
        5, ge=1, le=10_000, description="Evenly spaced evaluations; the last ends the run."
    )
    episodes: int = Field(10, ge=1, le=10_000, description="Episodes in an evaluation.")
    episode_limit: int | None = Field(
        None, ge=1, le=10**7, description="The longest rollout; by default the task's own limit."
    )
    sampling: Literal["greedy", "sampled"] = Field(
        "greedy", description="How a discrete action is chosen from the policy's distribution."
    )
    splits: Literal["test", "validation", "all"] = Field(
        "test", description="Four Rooms: the splits to evaluate on. test includes train."
    )

    device: str = Field("auto", description="cpu, cuda, cuda:N, or auto: CUDA when present.")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="Of the hidden layers. auto: bfloat16 where the hardware is faster so."
    )
    threads: int = Field(1, ge=1, le=1024, description="CPU threads.")
    cuda_graph: bool | None = Field(
        None,
        description="On a GPU, replay the update as one CUDA graph; by default, for built-in "
        "methods.",
    )

    @field_validator("corrupt", mode="before")
    @classmethod
    def _one_mode_per_element(cls, given: Any) -> tuple[str, ...]:
        """Takes a list, or text such as "state:random+reward:adversarial" or "none"."""
        text = "+".join(map(str, given)) if isinstance(given, list | tuple) else str(given or "")
        modes: dict[str, str] = {}
        for attack in re.findall(r"[^+,\s]+", text.lower()):
            if attack == "none":
                continue
            target, _, mode = attack.partition(":")
            if target not in (*ELEMENTS, "all"):
                raise unknown("element", target, (*ELEMENTS, "all"))
            if not mode:
                raise InputError(f"{attack!r} needs a mode, as in {target}:random.")
            if mode not in MODES:
                raise unknown("mode", mode, MODES)
            for element in ELEMENTS if target == "all" else (target,):
                if modes.setdefault(element, mode) != mode:
                    raise InputError(f"The {element} is given two modes. Keep one.")
        return tuple(f"{element}:{modes[element]}" for element in ELEMENTS if element in modes)

    @field_validator("columns", mode="before")
    @classmethod
    def _columns_as_text(cls, given: Any) -> str | None:
        return columns_text(given) or None

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise InputError(f"Unknown device {device!r}. Choose auto, cpu, cuda or cuda:N.")
        return device

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, which may be text as typed. "none" clears an optional setting."""
        for key in values:
            if key not in cls.model_fields:
                raise unknown(f"{values.get('algo', 'run')} setting", key, cls.model_fields)
        cleared = {
            key: None
            for key, value in values.items()
            if value == "none" and key != "env" and cls.model_fields[key].default is None
        }
        try:
            return cls.model_validate({**values, **cleared})
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
            subject = f"{problem['loc'][0]} = {problem['input']!r}: " if problem["loc"] else ""
            if problem["type"] == "missing":
                subject = f"{problem['loc'][0]}: "
            stop = "" if reason.endswith("?") else "."
            raise InputError(f"{subject}{reason}{stop}") from None

    @property
    def attacks(self) -> dict[Element, str]:
        """The mode of each corrupted element."""
        modes = dict(attack.split(":") for attack in self.corrupt)
        return {element: modes[element] for element in ELEMENTS if element in modes}

    def seed_for(self, purpose: Literal["sample", "corruption", "eval"]) -> int:
        own: int | None = getattr(self, f"{purpose}_seed")
        return self.seed if own is None else own
