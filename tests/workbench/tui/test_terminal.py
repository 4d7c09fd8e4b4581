import os
import signal
import subprocess
import sys


def test_the_app_ends_when_its_terminal_closes_though_no_signal_reaches_it():
    window, terminal = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    # In a session of its own, this is not its controlling terminal, so the kernel sends nothing.
    app = subprocess.Popen([sys.executable, "-m", "workbench"], start_new_session=True, **streams)
    os.close(terminal)
    try:
        shown = b""
        while b"Runs" not in shown:
            shown += os.read(window, 4096)
        os.close(window)
        assert app.wait(30) == -signal.SIGHUP
    finally:
        app.kill()
