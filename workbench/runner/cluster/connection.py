"""Joining a Ray cluster, or starting a private one that stays off the network."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import ray

from rdt.errors import InputError
from workbench.runner import devices
from workbench.runner.destinations import JOIN, PRIVATE, Destination

QUIET: dict[str, Any] = {"logging_level": logging.WARNING, "log_to_driver": False}


@contextmanager
def connected(address: str) -> Iterator[None]:
    """The process must have begun with `launching.RAY_VARIABLES`, which Ray reads on import."""
    Destination(address).check()
    with (
        TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as folder,
        patch.dict(os.environ),  # so that no later child takes the private token for its own
    ):
        try:
            _start_private(folder) if address == PRIVATE else _join(address)
            yield
        finally:
            ray.shutdown(wait_for_processes=True)


def without_api_server() -> AbstractContextManager[Any]:
    """For starting a head node.

    Even with the dashboard and usage statistics off, Ray starts its API server, which then asks
    three clouds' metadata services where it is (`UsageStatsHead.run`). No option prevents that,
    and tasks need nothing of the server.
    """
    return patch("ray._private.node.Node.start_api_server")


def _start_private(folder: str) -> None:
    # Loopback keeps other machines out, and the token this machine's other users.
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    os.environ.pop("RAY_ADDRESS", None)  # it would win over "local"
    with without_api_server():
        ray.init(
            PRIVATE,
            num_cpus=devices.cores(),
            num_gpus=len(devices.visible_gpus()),
            resources={"TPU": 0},  # on finding one, Ray would ask a metadata service about it
            include_dashboard=False,
            _temp_dir=folder,
            **QUIET,
        )


def _join(address: str) -> None:
    try:
        ray.init(address, **QUIET)
    except (ConnectionError, RuntimeError) as error:
        cause = " ".join(str(error.__cause__ or error).split())[:400].rstrip(".")
        raise InputError(
            f"Cannot use the Ray cluster at {address}: {cause}. Unless this machine is one of its "
            f"nodes already, {JOIN}."
        ) from error
