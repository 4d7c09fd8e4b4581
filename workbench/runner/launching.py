"""Starting workers and the scheduler, apart from the terminal that asked for them."""

import os
import subprocess
import sys
from pathlib import Path
from threading import Thread
from typing import Any, BinaryIO

from workbench.runner.locks import scheduler_lock, try_lock
from workbench.runner.logs import log_path
from workbench.store import Run, Store

WORKER = "workbench.runner.worker"

# A worker has these as the command that queued it had them. Named one by one, since they are
# stored, and the rest of an environment may hold secrets.
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
PATH_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH", "D4RL_DATASET_DIR")
VARIABLES = (*GPU_VARIABLES, *PATH_VARIABLES, "MUJOCO_GL", "PYTORCH_CUDA_ALLOC_CONF", "RDT_OFFLINE")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def current_launch() -> dict[str, Any]:
    """What a run queued by this process must start with, whichever scheduler starts it."""
    from rdt.cache import cache_folder
    from rdt.datasets.catalogue import minari_root
    from workbench.runner.devices import visible_gpus

    variables = _carried_variables() | {
        "MINARI_DATASETS_PATH": str(minari_root().absolute()),
        "RDT_CACHE": str(cache_folder("").absolute()),
    }
    return {"python": sys.executable, "gpus": visible_gpus(), "variables": variables}


def renewed_launch(old: dict[str, Any]) -> dict[str, Any]:
    """For resuming: the run's own interpreter and data folders, and the GPUs allowed now."""
    new = current_launch()
    if not old or not Path(old["python"]).exists():
        return new
    kept = {name: value for name, value in old["variables"].items() if name not in GPU_VARIABLES}
    gpus = {name: value for name, value in new["variables"].items() if name in GPU_VARIABLES}
    return old | {"gpus": new["gpus"], "variables": kept | gpus}


def _carried_variables() -> dict[str, str]:
    variables = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    for name in variables.keys() & PATH_VARIABLES:
        paths = filter(None, variables[name].split(os.pathsep))
        variables[name] = os.pathsep.join(str(Path(path).expanduser().absolute()) for path in paths)
    return variables


def start_worker(store: Store, run: Run, slot: str, lock: BinaryIO) -> subprocess.Popen[bytes]:
    # Slots go by the machine's numbering of GPUs, and torch by CUDA_VISIBLE_DEVICES'.
    device = "cpu" if slot == "cpu" else f"cuda:{run.launch['gpus'].index(slot)}"
    environment = (
        {name: value for name, value in os.environ.items() if name not in VARIABLES}
        | run.launch["variables"]
        | dict.fromkeys(THREAD_VARIABLES, str(run.spec["threads"]))
    )
    arguments = [WORKER, str(store.home), str(run.id), device]
    return _start(run.launch["python"], arguments, environment, log_path(store, run.id), lock)


def wake_scheduler(store: Store) -> None:
    """Start a scheduler, unless one is running."""
    if lock := try_lock(scheduler_lock(store)):
        with lock:
            arguments = ["workbench.runner.scheduler", str(store.home), str(lock.fileno())]
            environment = dict(os.environ) | _carried_variables()
            log = store.home / "scheduler.log"
            log.unlink(missing_ok=True)  # it tells of the latest scheduler only
            process = _start(sys.executable, arguments, environment, log, lock)
        Thread(target=process.wait, daemon=True).start()  # or it would linger as a zombie


def _start(
    python: str, arguments: list[str], environment: dict[str, str], log: Path, lock: BinaryIO
) -> subprocess.Popen[bytes]:
    with log.open("ab") as output:
        return subprocess.Popen(
            [python, "-P", "-u", "-m", *arguments],
            env=environment,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[lock.fileno()],
            start_new_session=True,  # out of reach of Ctrl-C and of a closed connection
        )
