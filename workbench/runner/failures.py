"""Why a run ended badly, in words that say what to do."""

import errno
import re
import signal
from pathlib import Path

from rdt.errors import InputError, TrainingDiverged
from workbench.store import Run, Status

SMALLER = "Lower batch_size or the model's size, or run fewer at once (`workbench slots`)."
OUT_OF_MEMORY = f"Out of memory. {SMALLER}"
DISK_FULL = "The disk is full, or refuses writes. Free some space, then resume the run."
VANISHED = "Its worker is gone: it was killed, or the machine restarted. Resume the run."


def dataset_changed(run: Run) -> InputError:
    return InputError(
        f"The dataset {run.spec['dataset']} has changed since run {run.id} was queued. "
        "Put the original back to resume, or start a new run."
    )


def explain_error(error: BaseException) -> str:
    text = str(error)
    code = getattr(error, "errno", None)
    if isinstance(error, InputError | TrainingDiverged):
        return text
    if code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or re.search(
        "disk is full|disk I/O", text
    ):
        return DISK_FULL
    if re.search(r"CUDA (error: )?out of memory|CUBLAS_STATUS_ALLOC_FAILED", text):
        return f"Out of GPU memory. {SMALLER}"
    # torch reports a failed allocation on the CPU as a plain RuntimeError.
    if isinstance(error, MemoryError) or re.search(
        "allocate memory|bad_alloc|failed to map segment", text
    ):
        return OUT_OF_MEMORY
    summary = ": ".join([type(error).__name__, *text.strip().splitlines()[:1]])
    return f"{summary[:300].rstrip('.')}. The log has the traceback."


def explain_exit(code: int, short_of_memory: bool) -> tuple[Status, str | None]:
    """The state of a run whose worker ended with `code`, having recorded no end itself."""
    if -code in (signal.SIGTERM, signal.SIGINT):
        return "stopped", None
    if -code == signal.SIGKILL and short_of_memory:
        return "failed", OUT_OF_MEMORY
    if -code == signal.SIGKILL:
        return "lost", "Its worker was killed (SIGKILL). Resume the run."
    if code == errno.ENOSPC:
        return "failed", DISK_FULL
    if code < 0:
        return "failed", f"Its worker crashed ({signal.strsignal(-code)}). The log may say where."
    return "failed", f"Its worker exited with status {code}. The log may say why."


def memory_kills() -> int:
    """How many processes Linux has killed for want of memory. It kills with a plain SIGKILL."""
    statistics = Path("/proc/vmstat")
    found = re.search(r"oom_kill (\d+)", statistics.read_text() if statistics.exists() else "")
    return int(found[1]) if found else 0
