"""A real Ray cluster of two nodes on loopback, with one core each, in a process of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from workbench.runner.launching import RAY_VARIABLES

NODE = {"num_cpus": 1, "resources": {"TPU": 0}, "include_log_monitor": False}
# A dead node refuses connections, so it is noticed in a second. A slow one still has its time.
ALERT = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}


class TwoNodes:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:"), "the cluster did not start"

    def kill_second_node(self):
        print(file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "killed\n"


@contextmanager
def two_nodes(**variables):
    """`variables` are for the nodes. Whoever connects needs RAY_AUTH_MODE=disabled."""
    with (
        TemporaryDirectory(prefix="ray-") as folder,  # short, since it will hold sockets
        subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[1],
            env=os.environ | RAY_VARIABLES | {"RAY_TMPDIR": folder} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        yield TwoNodes(process)


def serve():
    """Until the input ends. A line of it kills the second node."""
    from ray.cluster_utils import Cluster

    from workbench.runner.cluster.connection import without_api_server

    cluster = Cluster(enable_token_auth=False)
    with without_api_server():
        cluster.add_node(include_dashboard=False, no_monitor=True, _system_config=ALERT, **NODE)
    second = cluster.add_node(**NODE)
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        kill(psutil.Process(second.all_processes["raylet"][0].process.pid))
        print("killed", flush=True)
    for child in psutil.Process().children():
        kill(child)


def kill(process):
    """With all that it started, at once and without a word, as a power cut would."""
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


if __name__ == "__main__":
    serve()
