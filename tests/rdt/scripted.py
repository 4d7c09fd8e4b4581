import numpy as np


class Scripted:
    """Stands in for a Policy: acts by `rule(observations, step)`, and keeps what it is shown."""

    target_return = None

    def __init__(self, rule):
        self.rule, self.seen, self.rewards = rule, [], []

    def start(self, episodes, target_return=None, seed=0):
        self.step, self.running = 0, episodes
        return self

    def act(self, observations, rewards):
        assert len(observations) == len(rewards) == self.running
        self.seen.append(observations)
        self.rewards.append(rewards)
        self.step += 1
        return np.asarray(self.rule(observations, self.step - 1))

    def keep(self, going):
        self.running = going.sum()
