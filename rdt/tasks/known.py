"""The tasks that we can describe and score without asking a simulator."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from rdt.datasets.spaces import ActionSpace, Continuous, Discrete
from rdt.tasks import four_rooms


@dataclass(frozen=True)
class Task:
    name: str  # such as "hopper"; an environment's id, if it is not among KNOWN
    family: str  # "mujoco", "kitchen", "adroit", "four-rooms" or "unknown"
    env_id: str
    reference_returns: tuple[float, float] | None = None  # those that score 0 and 100
    episode_limit: int | None = None  # None: the environment's own, if it has one
    observation_size: int | None = None
    action_space: ActionSpace | None = None
    needs: tuple[str, ...] = ("gymnasium",)  # the modules that its simulator imports
    settings: dict[str, Any] = field(default_factory=dict, hash=False)  # for `gymnasium.make`
    wrappers: list[Any] = field(default_factory=list, hash=False)  # [entry point, settings]
    evaluator: str | None = None  # "module:function" that stands in for `evaluate`

    @property
    def standard(self) -> bool:
        """Whether it is one of KNOWN, set up as described there."""
        return self.observation_size is not None and not (self.settings or self.wrappers)

    @property
    def recipe(self) -> str:
        """Equal for tasks whose environments are made alike."""
        return json.dumps([self.env_id, self.settings, self.wrappers], sort_keys=True)

    def score(self, total_reward: float) -> float | None:
        """D4RL's normalised score (Fu et al. 2020)."""
        if self.reference_returns is None:
            return None
        low, high = self.reference_returns
        return 100 * (total_reward - low) / (high - low)


def _d4rl(
    name: str, family: str, env_id: str, low: float, high: float, sizes: tuple[int, int]
) -> Task:
    limit = {"mujoco": 1000, "kitchen": 280, "adroit": 200}[family]
    needs = ("gymnasium", "mujoco", *(() if family == "mujoco" else ("gymnasium_robotics",)))
    actions = Continuous.within(1.0, sizes[1])
    return Task(name, family, env_id, (low, high), limit, sizes[0], actions, needs)


# D4RL's data belongs in version 4: Walker2d-v5 changed a foot's friction, which costs score.
KNOWN = (
    _d4rl("halfcheetah", "mujoco", "HalfCheetah-v4", -280.178953, 12135.0, (17, 6)),
    _d4rl("hopper", "mujoco", "Hopper-v4", -20.272305, 3234.3, (11, 3)),
    _d4rl("walker2d", "mujoco", "Walker2d-v4", 1.629008, 4592.3, (17, 6)),
    _d4rl("kitchen", "kitchen", "FrankaKitchen-v1", 0.0, 4.0, (60, 9)),
    _d4rl("door", "adroit", "AdroitHandDoor-v1", -56.512833, 2880.569309, (39, 28)),
    _d4rl("hammer", "adroit", "AdroitHandHammer-v1", -274.856578, 12794.134825, (46, 26)),
    _d4rl("relocate", "adroit", "AdroitHandRelocate-v1", -6.425911, 4233.877798, (39, 30)),
    Task(
        "four-rooms",
        "four-rooms",
        four_rooms.ENV_ID,
        reference_returns=(0.0, 1.0),
        episode_limit=four_rooms.STEP_LIMIT,
        observation_size=324,
        action_space=Discrete(3),
        needs=(),
        evaluator="rdt.tasks.four_rooms.evaluation:evaluate",
    ),
)

_D4RL_NAME = re.compile(
    r"(?:mini_)?([a-z0-9]+)[-_](?:v0_)?"
    r"(?:random|medium|expert|full|mixed|human|cloned|demos|complete|partial|microwave)(?![a-z])"
)


def task_of_d4rl_name(name: str) -> Task | None:
    """The task of a dataset or file named as D4RL names them, such as `hopper_medium-v2`."""
    match = _D4RL_NAME.match(name.lower())
    return next((task for task in KNOWN if match and task.name == match[1]), None)


def known_task(env: str) -> Task | None:
    """The task that an environment's id, a task's name or a D4RL dataset's name stands for."""
    stem, _, version = env.partition("-v")
    for task in KNOWN:
        if env in (task.name, task.env_id):
            return task
        if version and task.env_id.startswith(f"{stem}-v"):
            if task.family != "mujoco" or version not in ("2", "3", "5"):
                return replace(task, env_id=env, observation_size=None)  # so its simulator is asked
            # Versions 2 and 3 need mujoco-py, and 4 is their port.
            return replace(task, env_id=env) if version == "5" else task
    return task_of_d4rl_name(env)
