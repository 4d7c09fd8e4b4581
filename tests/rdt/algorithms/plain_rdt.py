"""DT and RDT written slowly and literally from the paper, as the truth that tests compare with.

One window at a time, in float64, with explicit masks, zero padding and Python loops. It shares no
code with the library: it takes only a learner's initial weights and the rows that it drew.
"""

import math

import numpy as np
import torch


def layer_norm(x, weights, name):
    centred = x - x.mean(-1, keepdim=True)
    normed = centred / torch.sqrt((centred**2).mean(-1, keepdim=True) + 1e-5)
    return normed * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def dense(x, weights, name):
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def gelu(x):
    return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))


def attend(x, weights, name, heads, hidden):
    normed = layer_norm(x, weights, f"{name}.query_key_value.norm")
    queries, keys, values = dense(normed, weights, f"{name}.query_key_value.map").chunk(3, -1)
    mixed = []
    for q, k, v in zip(*(part.chunk(heads, -1) for part in (queries, keys, values)), strict=True):
        scores = (q @ k.T / math.sqrt(q.shape[-1])).masked_fill(hidden, -math.inf)
        mixed.append(scores.softmax(-1) @ v)
    return dense(torch.cat(mixed, -1), weights, f"{name}.output")


def forward(weights, spec, returns, states, actions, first_timestep, real):
    """One window's predicted actions (or logits) and, with a reward head, rewards."""
    discrete = not actions.is_floating_point()
    tokens = []
    for k in range(len(states)):
        time = weights["embed_time.weight"][first_timestep + k if spec.use_timesteps else k]
        if spec.use_returns:
            tokens.append(dense(returns[k : k + 1], weights, "embed_return") + time)
        tokens.append(dense(states[k], weights, "embed_state") + time)
        if discrete:
            tokens.append(weights["embed_action.weight"][actions[k]] + time)
        else:
            tokens.append(dense(actions[k], weights, "embed_action") + time)
    per_step = len(tokens) // len(states)
    x = layer_norm(torch.stack(tokens), weights, "input_norm")

    future = torch.ones(len(x), len(x), dtype=torch.bool).triu(1)
    hidden = future | ~real.repeat_interleave(per_step)[None]
    for block in range(spec.blocks):
        name = f"blocks.{block}"
        x = x + attend(x, weights, f"{name}.attention", spec.heads, hidden)
        expanded = dense(
            layer_norm(x, weights, f"{name}.expand.norm"), weights, f"{name}.expand.map"
        )
        x = x + dense(gelu(expanded), weights, f"{name}.contract")
    x = layer_norm(x, weights, "output_norm.0")

    predicted = dense(x[per_step - 2 :: per_step], weights, "action_head")
    rewards = None
    if "reward_head.0.weight" in weights:
        inner = gelu(dense(x[per_step - 1 :: per_step], weights, "reward_head.0"))
        rewards = dense(inner, weights, "reward_head.2")[:, 0]
    return predicted if discrete else predicted.tanh(), rewards


class PlainRDT:
    """For a DT's spec, it is a DT. Actions must be bounded by ±1 or count from 0."""

    def __init__(self, spec, data, initial_weights):
        self.spec, self.starts, self.discrete = spec, data.starts, data.discrete
        observations = data.observations.astype(float)
        self.states = (observations - observations.mean(0)) / (observations.std(0) + 1e-6)
        self.values = {
            "action": data.actions.astype(int if data.discrete else float),
            "reward": data.rewards.astype(float),
        }
        self.weights = {
            name: value.detach().double().clone().requires_grad_()
            for name, value in initial_weights.items()
        }
        self.optimiser = torch.optim.AdamW(self.weights.values(), weight_decay=spec.weight_decay)
        self.robust = spec.algo == "rdt"
        self.seen = {"action": [], "reward": []}
        self.corrected = {"action": set(), "reward": set()}
        self.step = 0

    def window(self, first):
        episode = np.searchsorted(self.starts, first, "right") - 1
        end = self.starts[episode + 1]
        rows = list(range(first, min(first + self.spec.context, end)))

        def padded(values):
            values = torch.tensor(np.array(values))
            padding = values.new_zeros(self.spec.context - len(rows), *values.shape[1:])
            return torch.cat([values, padding])

        returns = [self.values["reward"][row:end].sum() * self.spec.return_scale for row in rows]
        inputs = (
            padded(returns),
            padded(self.states[rows]),
            padded(self.values["action"][rows]),
            first - self.starts[episode],
            padded([True] * len(rows)),
        )
        return rows, inputs

    def update(self, first_rows):
        """Returns the loss, and its gradients after clipping."""
        spec = self.spec
        self.step += 1
        total, entries = 0, {"action": [], "reward": []}
        for first in first_rows:
            rows, inputs = self.window(first)
            actions, rewards = forward(self.weights, spec, *inputs)
            for k, row in enumerate(rows):
                if self.discrete:
                    e = summed = -actions[k].log_softmax(-1)[inputs[2][k]]
                    entries["action"].append((row, summed.item(), int(actions[k].argmax())))
                else:
                    summed = ((actions[k] - inputs[2][k]) ** 2).sum()
                    e = summed / len(actions[k])
                    entries["action"].append((row, summed.item(), actions[k].detach().numpy()))
                total = (
                    total + math.exp(-spec.beta_action * e.item()) * e if self.robust else total + e
                )
                if self.robust and spec.reward_weight:
                    f = (rewards[k] - self.values["reward"][row] * spec.reward_scale) ** 2
                    total = total + spec.reward_weight * math.exp(-spec.beta_reward * f.item()) * f
                    entries["reward"].append((row, f.item(), rewards[k].item() / spec.reward_scale))
        loss = total / (len(first_rows) * spec.context)

        self.optimiser.zero_grad()
        loss.backward()
        for weight in self.weights.values():
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
        torch.nn.utils.clip_grad_norm_(self.weights.values(), spec.clip_norm)
        warmed = min(1, self.step / (spec.warmup * spec.steps))
        self.optimiser.param_groups[0]["lr"] = spec.learning_rate * warmed
        self.optimiser.step()

        for element in entries:
            if self.robust and spec.correct in (element, "both"):
                self.correct(element, entries[element])
        return loss.item(), {name: weight.grad for name, weight in self.weights.items()}

    def correct(self, element, entries):
        spec, seen = self.spec, self.seen[element]
        if self.step > spec.steps / 2 and self.step % spec.correct_every == 0:
            mean, deviation = np.mean(seen), np.std(seen)
            for row, delta, prediction in entries:
                if abs(delta - mean) / deviation > spec.zeta:
                    self.values[element][row] = prediction
                    self.corrected[element].add(row)
        seen += [delta for _, delta, _ in entries]
