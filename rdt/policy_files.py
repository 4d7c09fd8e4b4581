"""A saved policy on disk: a folder with JSON and safetensors. Nothing here needs torch."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, deserialize

from rdt.errors import InputError
from rdt.files import replacing, require_writable

DESCRIPTION_FILE = "policy.json"
WEIGHTS_FILE = "policy.safetensors"
FORMAT_VERSION = 1


def write_policy(
    folder: Path, description: dict[str, Any], weights: bytes, overwrite: bool = False
) -> None:
    text = json.dumps({"format": FORMAT_VERSION, **description}, indent=1, allow_nan=False)
    contents = {WEIGHTS_FILE: weights, DESCRIPTION_FILE: text.encode()}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a policy is a folder. Choose another name.")
    if not overwrite and any((folder / name).exists() for name in contents):
        raise InputError(
            f"{folder} already holds a policy. Choose another folder, or replace it with "
            "--force (in Python, overwrite=True)."
        )
    require_writable(folder / DESCRIPTION_FILE)
    folder.mkdir(parents=True, exist_ok=True)
    # Neither file takes its place until both are written: new weights would act in the old units.
    with ExitStack() as drafts:
        for name, content in contents.items():
            drafts.enter_context(replacing(folder / name)).write_bytes(content)


def read_policy(folder: Path) -> tuple[dict[str, Any], bytes]:
    """The description, and the weights as safetensors bytes."""
    try:
        description = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        weights = (folder / WEIGHTS_FILE).read_bytes()
        if not (newer := description["format"] > FORMAT_VERSION):
            deserialize(weights)  # so that a truncated file is not exported
    except FileNotFoundError, NotADirectoryError:
        raise InputError(
            f"{folder} is not a saved policy. Give the folder that holds {DESCRIPTION_FILE} and "
            f"{WEIGHTS_FILE}."
        ) from None
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise damaged(folder, error) from None
    if newer:
        raise InputError(f"{folder} was saved by a newer RDT Workbench. Upgrade to load it.")
    return description, weights


def copy_policy(source: Path, destination: Path, overwrite: bool = False) -> None:
    write_policy(destination, *read_policy(source), overwrite)


def damaged(folder: Path, error: Exception) -> InputError:
    return InputError(f"The policy in {folder} is damaged ({error!r}). Export or copy it again.")
