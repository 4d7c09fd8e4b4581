"""Starting workers, the scheduler and dispatchers, apart from the terminal that asked for them."""

import os
import subprocess
import sys
from pathlib import Path
from threading import Thread
from typing import Any, BinaryIO

from workbench.runner.locks import dispatcher_lock, scheduler_lock, try_lock
from workbench.runner.logs import dispatcher_log, log_path
from workbench.store import Run, Store
from workbench.store.lifecycle import mark_ended

WORKER = "workbench.runner.worker"
DISPATCHER = "workbench.runner.cluster.dispatcher"

# A worker has these as the command that queued it had them. Named one by one, since they are
# stored, and the rest of an environment may hold secrets.
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
PATH_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH", "D4RL_DATASET_DIR")
VARIABLES = (*GPU_VARIABLES, *PATH_VARIABLES, "MUJOCO_GL", "PYTORCH_CUDA_ALLOC_CONF", "RDT_OFFLINE")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
RAY_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On Linux too, this makes 127.0.0.1 a new node's address. Otherwise Ray finds the machine's
    # own by aiming a socket at 8.8.8.8, and then listens on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
}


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


def _environment(run: Run) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    return inherited | run.launch["variables"]


def start_worker(store: Store, run: Run, slot: str, lock: BinaryIO) -> subprocess.Popen[bytes]:
    # Slots go by the machine's numbering of GPUs, and torch by CUDA_VISIBLE_DEVICES'.
    device = "cpu" if slot == "cpu" else f"cuda:{run.launch['gpus'].index(slot)}"
    environment = _environment(run) | dict.fromkeys(THREAD_VARIABLES, str(run.spec["threads"]))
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


def wake_dispatcher(store: Store, address: str) -> None:
    """Start the cluster's dispatcher, unless it is running, as its first run would start."""
    if not (lock := try_lock(dispatcher_lock(store, address))):
        return
    log = dispatcher_log(store, address)

    def see_out(process: subprocess.Popen[bytes]) -> None:
        with lock:  # or every poll would start another, to fail in the same way
            if process.wait() > 0 and store.path.exists():
                give_up_on(store, address)

    for run in _queued_for(store, address)[:1]:
        arguments = [DISPATCHER, str(store.home), address, str(lock.fileno())]
        environment = _environment(run) | RAY_VARIABLES
        try:
            log.unlink(missing_ok=True)
            process = _start(run.launch["python"], arguments, environment, log, lock)
        except OSError as error:
            give_up_on(store, address, f"Its dispatcher could not start ({error}).")
        else:
            Thread(target=see_out, args=[process], daemon=True).start()
            return
    lock.close()


def give_up_on(store: Store, address: str, reason: str = "") -> None:
    """Its queued runs are lost rather than failed: a search must not blame their settings."""
    reason = reason or f"The link to Ray broke. {dispatcher_log(store, address)} may say why."
    with store.transaction():
        for run in _queued_for(store, address):
            mark_ended(store, run.id, "lost", reason)


def _queued_for(store: Store, address: str) -> list[Run]:
    return [run for run in store.runs_with_status("queued") if run.cluster == address]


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
