"""Fills a store with runs that never ran: quickly, with no torch, through the real writers."""

import hashlib
import json
import math
import os
import random

from rdt.events import CorrectionScore, Episode, Evaluation, Outcome, Report, Started
from rdt.spec import SEEDS, Situation, resolve
from workbench.runner.locks import try_lock, worker_lock
from workbench.store import change_tags, record_events
from workbench.store.lifecycle import add_run, add_to_study, mark_ended, mark_running, update_run

HOSTILE_NAME = "[bold]<script>=1+1'; --"
MOMENT = "2030-01-01T12:00:00.000+00:00"


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


class MadeUpRuns:
    """Call it to add a run, and get its id. The same calls give the same rows."""

    def __init__(self, store):
        self.store, self.locks = store, {}

    def __call__(
        self,
        status="finished",
        *,
        score=50.0,
        reports=20,
        done=None,
        name="",
        tags=(),
        study=None,
        label="",
        error=None,
        task="hopper",
        family="mujoco",
        outcomes=None,
        **choices,
    ):
        """`choices` are settings. `done` is the share trained. `outcomes(share)` gives each
        evaluation's; by default they rise to `score`. A running run holds its lock, as if alive.
        """
        usual = {"dataset": "hopper-replay", "algo": "rdt", "steps": 1000, "evaluations": 5}
        choices = usual | choices
        spec = resolve(choices, Situation(task or "unknown", family or "unknown"))
        settings = spec.model_dump(mode="json")
        work = {key: value for key, value in settings.items() if key not in SEEDS}
        with self.store.transaction():
            run_id = add_run(
                self.store,
                spec=settings,
                choices=choices,
                dataset=spec.dataset,
                dataset_hash=digest(spec.dataset),
                identity=digest(settings),
                group_id=digest(work),
                task=task,
                family=family,
                name=name,
            )
            change_tags(self.store, [run_id], add=tags)
            if study:
                add_to_study(self.store, study, {}, [(run_id, label)])
            if status != "queued":
                mark_running(self.store, run_id, os.getpid(), "cpu")
                share = done if done is not None else 1 if status == "finished" else 0.5
                events = events_of(spec, reports, outcomes or rising_to(score), run_id)
                record_events(
                    self.store, run_id, [e for e in events if e.step <= share * spec.steps]
                )
                update_run(self.store, run_id, started_at=MOMENT)
            if status == "running":
                self.locks[run_id] = try_lock(worker_lock(self.store, run_id))
            elif status != "queued":
                mark_ended(self.store, run_id, status, error)
                update_run(self.store, run_id, ended_at=MOMENT)
            update_run(self.store, run_id, created_at=MOMENT)
        return run_id

    def close(self):
        for lock in self.locks.values():
            lock.close()


def rising_to(score):
    def outcomes(share):
        now = score * math.sqrt(share)
        episodes = tuple(Episode(30 * now + offset, 100) for offset in (-10, 0, 10))
        return (Outcome(score=now, return_mean=30 * now, target_return=3000.0, episodes=episodes),)

    return outcomes


def events_of(spec, reports, outcomes, seed):
    noise = random.Random(seed)
    corrects = getattr(spec, "correct", "off") != "off"
    yield Started(0, {"device": "cpu", "hardware": "made up", "precision": "float32"})
    for number in range(1, reports + 1):
        step, share = spec.steps * number // reports, number / reports
        loss = 0.05 + math.exp(-4 * share) * noise.uniform(0.9, 1.1)
        metrics, corrections = {"loss": loss}, {}
        if corrects:
            metrics |= {"action_loss": 0.8 * loss, "reward_loss": 0.2 * loss}
            metrics |= {"action_weight": 1 - loss / 2, "reward_weight": 1 - loss / 4}
            corrections["action"] = CorrectionScore(int(900 * share), 0.9, share / 2, 1 - share / 2)
        yield Report(step, step / 100, 100.0, metrics, corrections)
    for number in range(1, spec.evaluations + 1):
        step = spec.steps * number // spec.evaluations
        yield Evaluation(step, step / 100, outcomes(number / spec.evaluations))
