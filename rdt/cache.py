"""Where downloads and other things that can be made again are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(kind: str) -> Path:
    """`$RDT_CACHE`, else `$WORKBENCH_HOME/cache`, else the user's cache folder. May not exist."""
    if cache := os.environ.get("RDT_CACHE"):
        return Path(cache).expanduser() / kind
    if home := os.environ.get("WORKBENCH_HOME"):
        return Path(home).expanduser() / "cache" / kind
    return user_cache_path("rdt-workbench") / kind
