"""d3rlpy's side, through its own `fit`. It runs in an environment of its own."""

import d3rlpy
import gymnasium
import race
from d3rlpy import algos, optimizers, preprocessing
from d3rlpy.logging import NoopAdapterFactory
from d3rlpy.metrics import evaluate_transformer_with_environment
from d3rlpy.models import VectorEncoderFactory

QUIET = {"logger_adapter": NoopAdapterFactory(), "show_progress": False}


def transformer(job, width=128, blocks=3, rate=1e-4, schedule=None, dropout=0.1):
    """By default, d3rlpy's published recipe for D4RL, but without dropout on attention weights:
    the paper has none, and d3rlpy is faster so."""
    config = algos.DecisionTransformerConfig
    if job["discrete"]:
        config = algos.DiscreteDecisionTransformerConfig
    return config(
        batch_size=job["batch_size"],
        context_size=job["context"],
        num_heads=job["heads"],
        num_layers=blocks,
        max_timestep=1000,
        learning_rate=rate,
        attn_dropout=job.get("attention_dropout", 0.0),
        resid_dropout=dropout,
        embed_dropout=dropout,
        optim_factory=optimizers.AdamWFactory(
            weight_decay=1e-4,
            clip_grad_norm=0.25,
            lr_scheduler_factory=schedule or optimizers.WarmupSchedulerFactory(10_000),
        ),
        encoder_factory=VectorEncoderFactory([width], exclude_last_activation=True),
        observation_scaler=preprocessing.StandardObservationScaler(),
        reward_scaler=preprocessing.MultiplyRewardScaler(0.001),
    ).create()


def build(job):
    batch = {"batch_size": job["batch_size"]}
    if job["algo"] == "bc":
        return algos.BCConfig(**batch).create()
    if job["algo"] == "iql":
        return algos.IQLConfig(**batch).create()
    if job["algo"] == "cql":  # three hidden layers, five actions of each kind, a fixed weight
        deep = VectorEncoderFactory([256] * 3)
        return algos.CQLConfig(
            **batch, critic_encoder_factory=deep, n_action_samples=5, alpha_learning_rate=0
        ).create()
    return transformer(job)


def fitted(job, updates, callback=None):
    algo, data = build(job), d3rlpy.dataset.MDPDataset(**race.made_up_arrays(job))
    algo.fit(data, updates, updates, callback=callback, **QUIET)
    return algo, data


def update(job, turn):
    fitted(job, 10**6, turn)


def act(job, turn):
    algo, data = fitted(job, 1)
    policy = algo.as_stateful_wrapper(1000)
    while True:
        turn()
        policy.predict(data.episodes[0].observations[0], 1.0)


def evaluation(job, turn):
    policy = fitted(job, 1)[0].as_stateful_wrapper(1000)
    env = gymnasium.make(race.ENV_ID, max_episode_steps=race.LIMIT)
    while True:
        turn()
        evaluate_transformer_with_environment(policy, env, n_trials=20)


if __name__ == "__main__":
    race.serve({"update": update, "act": act, "evaluation": evaluation})
