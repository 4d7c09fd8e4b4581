"""Make the two starter datasets, the way D4RL made medium-replay and medium.

SAC trains on Hopper until it is middling. `hopper-replay` is a random draw of whole episodes
from that training; `hopper-medium` is rolled out from the final policy.

    pip install stable-baselines3
    python data/starter/make_hopper.py OUT_FOLDER
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import torch
from stable_baselines3 import SAC

ENV_ID = "Hopper-v5"
SEED = 0
MEDIUM_RETURN = 1500.0
MOST_TRAINING_STEPS = 200_000
STEPS_KEPT = 20_000
COLUMNS = {
    "observations": np.float32,
    "actions": np.float32,
    "rewards": np.float32,
    "terminals": np.bool_,
    "timeouts": np.bool_,
}

Episode = list[tuple[object, ...]]  # one tuple a step, in the order of COLUMNS


class Recorder(gym.Wrapper):
    """Keeps every finished episode."""

    def __init__(self) -> None:
        super().__init__(gym.make(ENV_ID))
        self.episodes: list[Episode] = []

    def reset(self, **options):
        self.observation, info = self.env.reset(**options)
        self.episode: Episode = []
        return self.observation, info

    def step(self, action):
        observation, reward, terminal, timeout, info = self.env.step(action)
        self.episode.append((self.observation, action, reward, terminal, timeout and not terminal))
        self.observation = observation
        if terminal or timeout:
            self.episodes.append(self.episode)
        return observation, reward, terminal, timeout, info


def mean_return(episodes: list[Episode]) -> float:
    return float(np.mean([sum(step[2] for step in episode) for episode in episodes]))


def roll_out(agent: SAC) -> Iterator[Episode]:
    env = Recorder()
    env.reset(seed=SEED + 1)
    while True:
        env.step(agent.predict(env.observation, deterministic=False)[0])
        if env.episodes:
            yield env.episodes.pop()
            env.reset()


def write(episodes: Iterable[Episode], path: Path) -> None:
    steps: Episode = []
    for episode in episodes:
        steps += episode
        if len(steps) >= STEPS_KEPT:
            break
    with h5py.File(path, "x") as file:
        file.attrs["env_id"] = ENV_ID
        for (name, dtype), column in zip(COLUMNS.items(), zip(*steps, strict=True), strict=True):
            file.create_dataset(
                name, data=np.array(column, dtype), compression="gzip", shuffle=True
            )


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    env = Recorder()
    agent = SAC("MlpPolicy", env, learning_starts=5_000, seed=SEED, device="cpu")
    while agent.num_timesteps < MOST_TRAINING_STEPS:
        agent.learn(2_500, reset_num_timesteps=False)
        recent = mean_return(env.episodes[-10:])
        print(f"{agent.num_timesteps} steps, return {recent:.0f}", flush=True)
        if recent >= MEDIUM_RETURN:
            break

    order = np.random.default_rng(SEED).permutation(len(env.episodes))
    write((env.episodes[index] for index in order), folder / "hopper-replay.hdf5")
    write(roll_out(agent), folder / "hopper-medium.hdf5")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
