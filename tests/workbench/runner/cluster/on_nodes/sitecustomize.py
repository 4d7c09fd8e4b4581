"""Python loads this into the test cluster's processes. It makes Ray's workers behave as if far
away, and gives the test a say in when they save and how fast they go."""

import math
import os
import sys
import time

CHECKPOINT_STEP = 10


def refuse_the_submitters_files(event, arguments):
    theirs = event == "open" and str(arguments[0]).startswith(os.environ["SUBMITTERS_FOLDER"])
    if theirs or event == "sqlite3.connect":
        raise PermissionError(f"A node cannot reach {arguments[0]}")


def pace():
    from rdt.events import Report
    from workbench.runner.logs import Narrator

    narrate = Narrator.__call__

    def listen(self, event):
        narrate(self, event)
        if isinstance(event, Report):
            due = event.step == CHECKPOINT_STEP
            sys.modules["rdt.training"].CHECKPOINT_SECONDS = 0 if due else math.inf
            if event.step > CHECKPOINT_STEP and os.access(os.environ["BRAKE"], os.F_OK):
                time.sleep(0.5)

    Narrator.__call__ = listen


if any(word.endswith("default_worker.py") for word in sys.orig_argv[:3]):
    sys.addaudithook(refuse_the_submitters_files)
    pace()
