"""A run's checkpoint: named tensors and a JSON header, in one safetensors file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from rdt.errors import InputError
from rdt.files import replacing

CHECKPOINT_FILE = "checkpoint.safetensors"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Header:
    step: int
    seconds: float
    dataset_hash: str
    precision: str
    metric_names: list[str]
    metric_count: int
    waiting: list[dict[str, Any]]  # evaluations not yet reported: step, seconds, conditioning


Parts = Mapping[str, Mapping[str, Tensor]]  # such as parts["learner"]["optimiser.mean"]


def save_checkpoint(path: Path, header: Header, parts: Parts) -> None:
    # Copies, since parameters are views of one buffer, which safetensors refuses.
    tensors = {
        f"{part}/{name}": tensor.to("cpu", copy=True).contiguous()
        for part, named in parts.items()
        for name, tensor in named.items()
    }
    metadata = {"run": json.dumps({"format": FORMAT_VERSION, **asdict(header)})}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, metadata))


def load_checkpoint(path: Path) -> tuple[Header, Parts]:
    parts: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads(file.metadata()["run"])
            if stored.pop("format") > FORMAT_VERSION:
                raise InputError(f"{path} is from a newer RDT Workbench. Upgrade to resume it.")
            for key in file.keys():  # noqa: SIM118
                part, name = key.split("/", 1)
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        return Header(**stored), parts
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise unusable(path, error) from None


def unusable(path: Path, error: Exception) -> InputError:
    reason = str(error).splitlines()[0]
    return InputError(
        f"The checkpoint {path} is damaged, or is not this run's ({reason}). Delete it and resume "
        "to train from the start."
    )
