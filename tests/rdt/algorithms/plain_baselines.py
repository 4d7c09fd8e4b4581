"""The baselines written slowly and literally, as the truth that tests compare with.

One sample and one critic at a time, in float64, with torch's own distributions and Adam. They share
no code with the library: they take a learner's initial weights, and draw the same random numbers.
"""

import math

import numpy as np
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution, kl_divergence

PARTS = ("actor", "critics", "value", "log_temperature")


def mean(values):
    return torch.stack(list(values)).mean(0)


def deviation(values):
    return (((values - values.mean()) ** 2).sum() / (len(values) - 1)).sqrt()


def within(radius, *shape):
    return torch.empty(shape).uniform_(-radius, radius).double()


class Plain:
    def __init__(self, spec, data, weights):
        self.spec, self.discrete, self.count = spec, data.discrete, 0
        observations = data.observations.astype(np.float64)
        self.states = torch.tensor((observations - observations.mean(0)) / observations.std(0))
        self.actions, self.rewards = torch.tensor(data.actions), data.rewards.astype(np.float64)
        self.ends = set((data.starts[1:] - 1).tolist())  # all are terminal
        self.weights = {
            name: weight.detach().double().requires_grad_()
            for name, weight in weights.items()
            if name.split(".")[0] in PARTS
        }
        self.target = {name: each.detach().clone() for name, each in self.weights.items()}
        self.adams = {part: torch.optim.Adam(self.of(part)) for part in PARTS if self.of(part)}
        self.gradients = {}

    def of(self, part):
        return [weight for name, weight in self.weights.items() if name.startswith(part)]

    def network(self, name, x, weights=None, member=None):
        weights = weights or self.weights
        layers = [key[: -len(".weight")] for key in weights if key.endswith(".weight")]
        layers = [layer for layer in layers if layer.startswith(name)]
        for layer in layers:
            weight, bias = weights[f"{layer}.weight"], weights[f"{layer}.bias"]
            if member is not None:
                weight, bias = weight[member], bias[member, :, 0]
            x = weight @ x + bias
            x = x if layer == layers[-1] else x.clamp(min=0)
        return x

    def q(self, state, action, weights=None):
        """Every critic's value: (E,)."""
        inputs, output = (state, action) if self.discrete else (torch.cat([state, action]), 0)
        members = range(self.spec.critics)
        return torch.stack([self.network("critics", inputs, weights, e)[output] for e in members])

    def error(self, row):
        outputs = self.network("actor", self.states[row])
        if self.discrete:
            return -outputs.softmax(0)[self.actions[row]].log()
        return ((outputs.tanh() - self.actions[row]) ** 2).mean()

    def successor(self, row):
        return self.states[row if row in self.ends else row + 1]

    def backup(self, row, next_value):
        scale = self.spec.reward_scale or 1 / np.sqrt(np.mean(self.rewards**2))
        discount = 0 if row in self.ends else self.spec.discount
        return scale * self.rewards[row] + discount * next_value.detach()

    def descend(self, part, loss):
        spec, adam = self.spec, self.adams[part]
        rate = spec.learning_rate
        if part in ("critics", "value"):
            rate = spec.critic_learning_rate or rate
        elif spec.schedule == "cosine":
            rate *= (1 + math.cos(math.pi * self.count / spec.steps)) / 2
        adam.param_groups[0]["lr"] = rate
        gradients = torch.autograd.grad(loss, self.of(part))
        for weight, gradient in zip(self.of(part), gradients, strict=True):
            weight.grad = gradient
        self.gradients[part] = torch.cat([gradient.flatten() for gradient in gradients])
        adam.step()
        if part == "critics":
            for name, weight in self.weights.items():
                self.target[name] += spec.target_rate * (weight.detach() - self.target[name])
        return loss.item()

    def update(self):
        losses = self.learn(torch.randint(len(self.states), (self.spec.batch_size,)).tolist())
        self.count += 1
        return losses


class PlainBC(Plain):
    def learn(self, rows):
        beta = getattr(self.spec, "beta_action", 0)
        errors = [self.error(row) for row in rows]
        loss = mean(math.exp(-beta * error.item()) * error for error in errors)
        return {"loss": self.descend("actor", loss)}


class PlainIQL(Plain):
    def learn(self, rows):
        spec, value_losses, critic_losses, actor_losses = self.spec, [], [], []
        for row in rows:
            state, action = self.states[row], self.actions[row]
            advantage = (
                self.low(self.q(state, action, self.target)) - self.network("value", state)[0]
            )
            value_losses.append(abs(spec.expectile - (advantage.item() < 0)) * advantage**2)
            target = self.backup(row, self.network("value", self.successor(row))[0])
            critic_losses.extend(self.miss(value, target) for value in self.q(state, action))
            weight = min(math.exp(spec.beta_advantage * advantage.item()), 100)
            actor_losses.append(weight * self.error(row))
        return {
            "value_loss": self.descend("value", mean(value_losses)),
            "critic_loss": self.descend("critics", mean(critic_losses)),
            "actor_loss": self.descend("actor", mean(actor_losses)),
        }

    def low(self, values):
        return min(values)

    def miss(self, value, target):
        return (value - target) ** 2


class PlainRIQL(PlainIQL):
    def low(self, values):
        return np.quantile(values.numpy(), self.spec.quantile).item()

    def miss(self, value, target):
        spec, h = self.spec, self.spec.huber_threshold
        x = value - min(max(target, spec.lowest_value), spec.highest_value)
        return x**2 / (2 * h) if abs(x) < h else abs(x) - h / 2


class PlainSAC(Plain):
    def gaussian(self, state):
        middle, spread = self.network("actor", state).chunk(2)
        return Normal(middle, self.log_std(spread).exp())

    def log_std(self, spread):
        return spread.clamp(-5, 2)

    def draw(self, state, noise):
        gaussian, tanh = self.gaussian(state), TanhTransform(cache_size=1)
        action = tanh(gaussian.loc + gaussian.scale * noise)
        return action, TransformedDistribution(gaussian, tanh).log_prob(action).sum()

    def noise(self, *leading):
        return torch.randn(*leading, self.spec.batch_size, self.actions.shape[1]).double()

    def alpha(self):
        return self.weights["log_temperature"].exp().item()

    def learn(self, rows):
        drawn = [self.draw(self.states[r], e) for r, e in zip(rows, self.noise(), strict=True)]
        surplus = mean(log_density - len(action) for action, log_density in drawn).item()
        self.descend("log_temperature", -self.weights["log_temperature"] * surplus)

        losses = []
        for row, (action, log_density) in zip(rows, drawn, strict=True):
            losses.append(self.alpha() * log_density - self.low(self.q(self.states[row], action)))
        return {
            "actor_loss": self.descend("actor", mean(losses) + self.actor_extra(rows)),
            "critic_loss": self.descend("critics", mean(self.critic_losses(rows))),
        }

    def low(self, values):
        return min(values)

    def actor_extra(self, rows):
        return 0

    def soft_next_values(self, row, noise):
        action, log_density = self.draw(self.successor(row), noise)
        return self.q(self.successor(row), action, self.target) - self.alpha() * log_density


class PlainCQL(PlainSAC):
    def log_std(self, spread):
        gain, offset = (self.weights[f"actor.log_std_{name}"] for name in ("gain", "offset"))
        return (gain * spread + offset).clamp(-20, 2)

    def critic_losses(self, rows):
        count, size = self.spec.action_samples, self.actions.shape[1]
        noise, uniform = self.noise(count + 1, 2), within(1, count, len(rows), size)
        for b, row in enumerate(rows):
            state, successor = self.states[row], self.successor(row)
            next_action, _ = self.draw(successor, noise[count, 1, b])
            target = self.backup(row, min(self.q(successor, next_action, self.target)))
            total = 0
            for j in range(count):
                total += self.q(state, uniform[j, b]).exp() / 0.5**size
                for source, drawn_for in enumerate([state, successor]):
                    action, log_density = self.draw(drawn_for, noise[j, source, b])
                    total += self.q(state, action.detach()).exp() / log_density.exp().item()
            logged = self.q(state, self.actions[row])
            yield ((logged - target) ** 2 + self.spec.conservatism * (total.log() - logged)).sum()


class PlainUWMSG(PlainSAC):
    def low(self, values):
        return values.mean() - self.spec.pessimism * deviation(values)

    def critic_losses(self, rows):
        for row, noise in zip(rows, self.noise(), strict=True):
            targets = self.backup(row, self.soft_next_values(row, noise))
            values = self.q(self.states[row], self.actions[row])
            divisor = min(max(self.spec.uncertainty_scale * deviation(values).item(), 1), 10)
            yield ((values - targets) ** 2).sum() / divisor


class PlainRORL(PlainSAC):
    def nearby(self, rows, radius):
        """(B, n, S)."""
        offsets = within(radius, self.spec.state_samples, len(rows), self.states.shape[1])
        return (self.states[rows] + offsets).transpose(0, 1)

    def actor_extra(self, rows):
        worst = []
        for row, states in zip(rows, self.nearby(rows, self.spec.smoothing_radius), strict=True):
            own, others = self.gaussian(self.states[row]), map(self.gaussian, states)
            worst.append(max((kl_divergence(own, o) + kl_divergence(o, own)).sum() for o in others))
        return self.spec.policy_smoothing * mean(worst)

    def critic_losses(self, rows):
        spec, noise = self.spec, self.noise()
        near, unseen = self.nearby(rows, spec.smoothing_radius), self.nearby(rows, spec.ood_radius)
        unseen_noise = self.noise(spec.state_samples)
        kappa = max(spec.ood_penalty - spec.ood_decay * self.count, 0)
        for b, row in enumerate(rows):
            target = self.backup(row, min(self.soft_next_values(row, noise[b])))
            values = self.q(self.states[row], self.actions[row])
            changes = [self.q(state, self.actions[row]) - values for state in near[b]]
            roughness = max(mean((0.8 if x > 0 else 0.2) * x**2 for x in each) for each in changes)
            ood = []
            for j, state in enumerate(unseen[b]):
                guesses = self.q(state, self.draw(state, unseen_noise[j, b])[0].detach())
                ood.append(
                    ((guesses - (guesses - kappa * deviation(guesses)).detach()) ** 2).mean()
                )
            td = ((values - target) ** 2).sum()
            yield td + spec.critic_smoothing * roughness + spec.ood_weight * mean(ood)
