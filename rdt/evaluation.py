"""How good a policy is: batched, seeded rollouts, or its error on held-out episodes."""

import math
from pathlib import Path
from pkgutil import resolve_name
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rdt.corruption.perturbation import Perturb
from rdt.datasets import Trajectories
from rdt.errors import InputError
from rdt.events import Episode, Outcome
from rdt.randomness import stream
from rdt.tasks import Task
from rdt.tasks.registry import registered_spec
from rdt.tasks.simulators import Environments, Simulator, borrow

if TYPE_CHECKING:
    from rdt.policy import Policy

SIDE_BY_SIDE = 25  # episodes: more would save little time, and each holds a simulator
KITCHENS_SIDE_BY_SIDE = 4  # each takes 85 MB, and steps slower than any policy
SHORTEST_CAP = 1000  # steps, for an environment that has no time limit
HELD_OUT_STEPS = 5000  # evenly spaced: enough for two digits, whatever the dataset's size
BATCH_STEPS = 2048  # in the windows of one forward pass


def evaluate(
    policy: Policy,
    task: Task,
    data: Trajectories,
    *,
    episodes: int,
    seed: int,
    limit: int | None = None,
    target_return: float | None = None,
    perturb: Perturb | None = None,
    tasks: Path | None = None,
) -> tuple[Outcome, ...]:
    """Roll out `episodes` episodes. The same seed gives every policy the same start states.

    `data` is what the policy learned from, before corruption. `tasks` is a file of start
    states, for a task that has an evaluator of its own.
    """
    if task.evaluator:
        outcomes: tuple[Outcome, ...] = resolve_name(task.evaluator)(
            policy,
            task,
            data,
            episodes=episodes,
            seed=seed,
            limit=limit,
            target_return=target_return,
            perturb=perturb,
            tasks=tasks,
        )
        return outcomes
    if tasks is not None:
        raise InputError(f"{task.env_id} draws its own start states. --tasks is for Four Rooms.")

    limit = limit or episode_limit(task, data)
    seeds = stream(seed, "episodes").integers(2**31, size=episodes).tolist()
    results, scored = [], []
    at_once = side_by_side(task)
    for first in range(0, episodes, at_once):
        batch = seeds[first : first + at_once]
        with borrow(task, data, len(batch)) as envs:
            simulator = Environments(envs, batch, data.layout)
            returns, lengths = roll_out(
                policy,
                simulator,
                limit=limit,
                seed=batch[0],
                target_return=target_return,
                perturb=perturb,
            )
        for index, (total, length) in enumerate(zip(returns, lengths, strict=True)):
            results.append(Episode(float(total), int(length), simulator.success(index)))
            scored.append(simulator.last_infos[index].get("scored_return", total))

    successes = [episode.success for episode in results]
    reported = any(success is not None for success in successes)
    outcome = Outcome(
        score=task.score(fmean(scored)),
        return_mean=fmean(episode.total_reward for episode in results),
        success_rate=fmean(map(bool, successes)) if reported else None,
        target_return=policy.target_return if target_return is None else target_return,
        episodes=tuple(results),
    )
    return (outcome,)


def side_by_side(task: Task) -> int:
    return KITCHENS_SIDE_BY_SIDE if task.family == "kitchen" else SIDE_BY_SIDE


def episode_limit(task: Task, data: Trajectories) -> int:
    """The task's time limit. Without one, a cap that no logged episode would have met."""
    limit = task.episode_limit or getattr(registered_spec(task.env_id), "max_episode_steps", None)
    return limit or max(SHORTEST_CAP, int(data.lengths.max()))


def roll_out(
    policy: Policy,
    simulator: Simulator,
    *,
    limit: int,
    seed: int,
    target_return: float | None = None,
    perturb: Perturb | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Run each of the simulator's episodes to its end, or to `limit`: returns and lengths."""
    observations = simulator.reset()
    count = len(observations)
    running = np.arange(count)
    rewards, returns = np.zeros((2, count))
    lengths = np.full(count, limit)
    noise = stream(seed, "perturbation")
    rollout = policy.start(count, target_return=target_return, seed=seed)
    for step in range(1, limit + 1):
        seen = observations if perturb is None else perturb(observations, noise)
        observations, rewards, ended = simulator.step(running, rollout.act(seen, rewards))
        returns[running] += rewards
        if ended.any():
            lengths[running[ended]] = step
            if ended.all():
                break
            going = ~ended
            rollout.keep(going)
            running, observations, rewards = running[going], observations[going], rewards[going]
    return returns, lengths


def held_out_error(policy: Policy, held_out: Trajectories) -> Outcome:
    """The mean squared error of the policy's actions in raw units, or its share of wrong ids.

    At each step the policy is shown the logged history, and the return that really followed.
    """
    count = min(held_out.steps, HELD_OUT_STEPS)
    rows = np.arange(count) * held_out.steps // count
    chosen, logged = imitate(policy, held_out, rows), held_out.actions[rows]
    errors = chosen != logged if held_out.discrete else np.square(chosen - logged, dtype=float)
    return Outcome(action_error=float(errors.mean()))


def imitate(policy: Policy, data: Trajectories, rows: NDArray[np.int64]) -> NDArray[Any]:
    """The policy's most likely actions in those rows. Windows of one length form a batch."""
    import torch

    from rdt.algorithms.learner import History

    units, conditioning = policy.units, policy.conditioning
    episodes = np.searchsorted(data.starts, rows, side="right") - 1
    times = rows - data.starts[episodes]
    if conditioning and conditioning.last_timestep is not None:
        times = np.minimum(times, conditioning.last_timestep)
    earned = np.concatenate([[0], np.cumsum(data.rewards, dtype=np.float64)])
    earned *= conditioning.return_scale if conditioning else 0

    chosen = np.empty_like(data.actions[rows])
    lengths = np.minimum(times + 1, policy.actor.context)
    for length in np.unique(lengths):
        alike, back = np.flatnonzero(lengths == length), np.arange(1 - length, 1)
        for batch in np.array_split(alike, math.ceil(len(alike) * length / BATCH_STEPS)):
            window = rows[batch, None] + back  # (B, K)
            returns = earned[data.starts[episodes[batch, None] + 1]] - earned[window]
            history = (
                units.encode_states(data.observations[window]),
                units.encode_actions(data.actions[window]),
                returns.astype(np.float32),
                times[batch, None] + back,
            )
            with torch.inference_mode():
                outputs = policy.actor.act(History(*map(torch.from_numpy, history))).numpy()
            chosen[batch] = units.decode_actions(outputs.argmax(1) if data.discrete else outputs)
    return chosen
