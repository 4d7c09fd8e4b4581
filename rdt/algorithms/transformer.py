"""The Decision Transformer's network (Chen et al. 2021), as the RDT paper's code lays it out.

Shapes: B windows of K steps, T tokens in a window, width W.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rdt.algorithms.attention import Attention, Pick, every_token
from rdt.algorithms.layers import Dropout, Linear, NormedLinear
from rdt.algorithms.learner import Actor, History
from rdt.spec.transformers import DTSpec
from rdt.tasks.four_rooms.encoder import state_encoder
from rdt.units import Shapes


class Block(nn.Module):
    def __init__(self, spec: DTSpec) -> None:
        super().__init__()
        self.attention = Attention(spec.width, spec.heads, spec.attention_dropout)
        self.expand = NormedLinear(spec.width, 4 * spec.width)
        self.contract = Linear(4 * spec.width, spec.width)
        self.dropout = Dropout(spec.dropout)

    def forward(self, tokens: Tensor, pick: Pick) -> Tensor:
        tokens = self._add(pick(tokens), self.attention(tokens, pick))
        return self._add(tokens, self.contract(F.gelu(self.expand(tokens))))

    def _add(self, tokens: Tensor, change: Tensor) -> Tensor:
        return tokens + (self.dropout(change) if self.training else change)


class DecisionTransformer(Actor):
    """Reads (return-to-go, state, action) tokens; predicts each action from its state's token."""

    def __init__(self, spec: DTSpec, shapes: Shapes, dtype: torch.dtype) -> None:
        super().__init__()
        width = spec.width
        self.spec, self.shapes, self.dtype, self.context = spec, shapes, dtype, spec.context
        self.tokens_per_step = 3 if spec.use_returns else 2

        self.embed_return = nn.Linear(1, width) if spec.use_returns else None
        self.encode_state, features = state_encoder(spec, shapes.state_size)
        self.embed_state: nn.Module = Linear(features, width)
        action_map = nn.Embedding if shapes.discrete else nn.Linear
        self.embed_action = action_map(shapes.action_size, width)
        self.embed_time = nn.Embedding(
            shapes.timesteps if spec.use_timesteps else spec.context, width
        )
        self.input_norm = nn.LayerNorm(width)
        self.input_dropout = Dropout(spec.embedding_dropout)
        self.blocks = nn.ModuleList(Block(spec) for _ in range(spec.blocks))
        self.output_norm: nn.Module = nn.Sequential(nn.LayerNorm(width), Dropout(spec.dropout))
        self.action_head = nn.Linear(width, shapes.action_size)

        self.initialise()
        self.blocks.to(dtype)

    def initialise(self) -> None:
        self.apply(initialise_like_gpt)
        for module in self.modules():
            if isinstance(module, Attention):
                nn.init.xavier_uniform_(module.query_key_value.map.weight)

    def freeze(self) -> None:
        super().freeze()
        for module in self.modules():
            if isinstance(module, Attention):
                module.freeze()

    def forward(self, history: History, with_action_tokens: bool = False) -> Tensor:
        """Each step's output at its state token, and perhaps its action token: (B, K, 1|2, W)."""
        kinds = slice(-2, None) if with_action_tokens else slice(-2, -1)

        def pick(tokens: Tensor) -> Tensor:
            return tokens.unflatten(1, (-1, self.tokens_per_step))[:, :, kinds].flatten(1, 2)

        return self.transform(self.embed(history), pick).unflatten(1, (-1, 1 + with_action_tokens))

    def act(self, history: History) -> Tensor:
        latest = self.transform(self.embed(history), lambda tokens: tokens[:, -2:-1])
        return self.predict_actions(latest[:, 0])

    def predict_actions(self, state_outputs: Tensor) -> Tensor:
        outputs = self.action_head(state_outputs)
        return outputs if self.shapes.discrete else outputs.tanh()

    def embed(self, history: History) -> Tensor:
        """(B, K, tokens per step, W), in float32."""
        states = self.encode_state(history.states)
        tokens = [self.embed_state(states), self.embed_action(history.actions)]
        if self.embed_return is not None:
            tokens.insert(0, self.embed_return(history.returns[..., None]))
        if self.spec.use_timesteps:
            times = self.embed_time(history.timesteps.clamp(max=self.shapes.timesteps - 1))
        else:
            times = self.embed_time.weight[: history.timesteps.shape[1]]
        return torch.stack(tokens, 2) + times.unsqueeze(-2)

    def transform(self, embedded: Tensor, pick: Pick) -> Tensor:
        """The picked tokens' outputs. The last block spends nothing on the others."""
        tokens = self.input_dropout(self.input_norm(embedded.flatten(1, 2)).to(self.dtype))
        for depth, block in enumerate(self.blocks, 1):
            tokens = block(tokens, pick if depth == len(self.blocks) else every_token)
        return self.output_norm(tokens.float())


def initialise_like_gpt(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=0.02)
    if isinstance(module, nn.Linear):
        nn.init.zeros_(module.bias)
