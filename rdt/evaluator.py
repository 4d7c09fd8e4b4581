"""A run's evaluations. Beside a GPU they go to a thread, so that updates need not wait."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import torch

from rdt.evaluation import evaluate, held_out_error
from rdt.events import Evaluation, Listener, Outcome
from rdt.policy import Policy
from rdt.preparation import Prepared


class Waiting(NamedTuple):
    step: int
    seconds: float
    policy: Policy
    outcomes: Future[tuple[Outcome, ...]]


class Evaluator:
    def __init__(self, prepared: Prepared, listener: Listener, in_background: bool) -> None:
        self.prepared, self.listener = prepared, listener
        self.waiting: deque[Waiting] = deque()
        self.latest: tuple[Outcome, ...] = ()
        self.pool = None
        if in_background:  # a new thread does not inherit the limit on torch's threads
            threads = (torch.get_num_threads(),)
            self.pool = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=threads)

    def submit(self, step: int, seconds: float, policy: Policy) -> None:
        if self.pool:
            outcomes = self.pool.submit(self._evaluate, policy)
        else:
            outcomes = Future()
            outcomes.set_result(self._evaluate(policy))
        self.waiting.append(Waiting(step, seconds, policy, outcomes))
        self.deliver()

    def deliver(self, patience: float = 0.0) -> None:
        """Tell the listener, on this thread, of the evaluations that have ended."""
        while self.waiting and wait([self.waiting[0].outcomes], patience).done:
            step, seconds, _, outcomes = self.waiting.popleft()
            self.latest = outcomes.result()
            if self.latest:
                self.listener(Evaluation(step, seconds, self.latest))
            patience = 0.0

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown(cancel_futures=True)

    def _evaluate(self, policy: Policy) -> tuple[Outcome, ...]:
        spec, prepared = policy.spec, self.prepared
        if prepared.task is None:
            return (held_out_error(policy, prepared.held_out),) if prepared.held_out else ()
        return evaluate(
            policy,
            prepared.task,
            prepared.clean,
            episodes=spec.episodes,
            seed=spec.seed_for("eval"),
            limit=spec.episode_limit,
        )
