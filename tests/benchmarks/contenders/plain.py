"""RDT's update as one would first write it: float32, stock modules, windows cut on the host."""

import numpy as np
import race
import torch
from torch import nn

WIDTH, BLOCKS = 128, 3


class Model(nn.Module):
    def __init__(self, job):
        super().__init__()
        sizes = (1, job["state_size"], job["action_size"])
        self.embeddings = nn.ModuleList(nn.Linear(size, WIDTH) for size in sizes)
        self.times = nn.Embedding(1020, WIDTH)
        self.inputs = nn.Sequential(nn.LayerNorm(WIDTH), nn.Dropout(0.1))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                WIDTH, job["heads"], 4 * WIDTH, 0.1, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(BLOCKS)
        )
        for block in self.blocks:  # the paper's model drops out residuals only
            block.dropout.p = block.self_attn.dropout = 0.0
        self.outputs = nn.Sequential(nn.LayerNorm(WIDTH), nn.Dropout(0.1))
        self.action = nn.Sequential(nn.Linear(WIDTH, job["action_size"]), nn.Tanh())
        self.reward = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))

    def forward(self, inputs, timesteps):
        tokens = [embed(part) for embed, part in zip(self.embeddings, inputs, strict=True)]
        x = self.inputs((torch.stack(tokens, 2) + self.times(timesteps)[:, :, None]).flatten(1, 2))
        future = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device)
        for block in self.blocks:
            x = block(x, future, is_causal=True)
        x = self.outputs(x)
        return self.action(x[:, 1::3]), self.reward(x[:, 2::3])


def window(data, first, context):
    end = (first // 1000 + 1) * 1000
    rows = slice(first, min(first + context, end))
    rewards = data["rewards"][first:end, None] * 0.001
    returns = rewards[::-1].cumsum(0)[::-1]
    parts = [returns[:context], data["observations"][rows], data["actions"][rows]]
    parts += [rewards[:context], np.ones_like(rewards[:context])]
    padded = [np.pad(part, [(0, context - len(part)), (0, 0)]) for part in parts]
    return *padded, np.arange(context) + first % 1000


def update(job, turn):
    data, model = race.made_up_arrays(job), Model(job).to(job["device"])
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=1e-4)
    while True:
        turn()
        firsts = np.random.randint(job["data_steps"], size=job["batch_size"])
        windows = zip(*(window(data, first, job["context"]) for first in firsts), strict=True)
        batch = [torch.as_tensor(np.stack(part), device=job["device"]) for part in windows]
        returns, states, actions, rewards, real, timesteps = batch
        predictions = model((returns, states, actions), timesteps)
        loss = 0
        for predicted, target in zip(predictions, (actions, rewards), strict=True):
            errors = (predicted - target).square().mean(-1, keepdim=True)
            loss = loss + (torch.exp(-0.1 * errors.detach()) * errors * real).mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.25)
        optimiser.step()
        loss.item()


race.serve({"update": update})
