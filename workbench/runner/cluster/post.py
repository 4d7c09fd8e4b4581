"""The actor through which tasks reach the dispatcher, which Ray lets nobody call."""

import asyncio
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from workbench.runner.cluster.messages import Message

MOST_TASKS = 100_000  # that can await an answer at once


class Ticket(NamedTuple):
    """Tells an attempt from earlier ones, which may live on in a node that was given up."""

    run_id: int
    serial: int


class Letter(NamedTuple):
    number: int
    ticket: Ticket
    message: Message


class Post:
    def __init__(self) -> None:
        self.numbers = count()
        self.letters: list[Letter] = []
        self.unanswered: dict[int, asyncio.Future[Any]] = {}
        self.arrived = asyncio.Event()

    async def ask(self, ticket: Ticket, message: Message) -> Any:
        number = next(self.numbers)
        answer = self.unanswered[number] = asyncio.get_running_loop().create_future()
        self.letters.append(Letter(number, ticket, message))
        self.arrived.set()
        return await answer

    async def exchange(self, answers: dict[int, Any], patience: float) -> list[Letter]:
        """Deliver answers, by their letters' numbers, and wait a while for more letters."""
        for number, answer in answers.items():
            self.unanswered.pop(number).set_result(answer)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.arrived.wait(), patience)
        self.arrived.clear()
        letters, self.letters = self.letters, []
        return letters


def open_post() -> Any:
    """On the dispatcher's own node, so that no other node's death takes it away."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"num_cpus": 0, "max_concurrency": MOST_TASKS, "scheduling_strategy": here}
    return ray.remote(Post).options(**options).remote()
