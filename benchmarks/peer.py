"""Stable-Baselines3's DQN on `tandem/Follow-v0`, with the reward of `quick`."""

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn

from tandem.follow.task.definition import Task
from tandem.follow.training.q_learning.dqn import PROGRESS_SCALE
from tandem.util.cores import cores
from tandem.vision.frames import STACK, FrameStack

TASK, DISCOUNT = Task(), 0.2
TUNED = {
    "convolutions": [(8, 7, 7), (16, 3, 3)],
    "hidden": 64,
    "learning_rate": 4.2e-3,
    "worlds": 8,
    "batch": 32,
    "target_copy_steps": 220,
    "epsilon": (0.8, 0.025, 0.15),
}
"""From the best of 130 trials of a Parzen-estimator search, with runs of 4 and of 12 seconds."""


class ProgressReward(gymnasium.Wrapper):
    """The reward that `quick` learns from."""

    def reset(self, **options):
        frames, info = self.env.reset(**options)
        self.cost = TASK.formation.cost(np.array(list(info.values())))
        return frames, info

    def step(self, action):
        frames, _, lost, out_of_time, info = self.env.step(action)
        before, self.cost = self.cost, TASK.formation.cost(np.array(list(info.values())))
        return frames, PROGRESS_SCALE * (before - self.cost), False, lost or out_of_time, info


class SmallCnn(BaseFeaturesExtractor):
    """In place of its own network, which is far larger than this task needs."""

    def __init__(self, space, convolutions, hidden):
        super().__init__(space, hidden)
        layers, channels, side = [], STACK, TASK.camera.width
        for width, kernel, stride in convolutions:
            layers += [nn.Conv2d(channels, width, kernel, stride), nn.ReLU()]
            channels, side = width, (side - kernel) // stride + 1
        dense = nn.Linear(channels * side**2, hidden)
        self.layers = nn.Sequential(*layers, nn.Flatten(), dense, nn.LayerNorm(hidden), nn.ReLU())

    def forward(self, frames):
        return self.layers(4 * frames - 2)


def make(
    seed, steps, convolutions, hidden, learning_rate, worlds, batch, target_copy_steps, epsilon
):
    """`epsilon` is its first and last value, and the share of the run between them."""
    torch.set_num_threads(cores())
    return DQN(
        "CnnPolicy",
        DummyVecEnv([lambda: ProgressReward(gymnasium.make("tandem/Follow-v0"))] * worlds),
        learning_rate=lambda left: learning_rate * np.clip(left / 0.7, 0, 1),
        gamma=DISCOUNT,
        buffer_size=steps + worlds,
        learning_starts=256,
        batch_size=batch,
        train_freq=1,
        target_update_interval=target_copy_steps,
        exploration_initial_eps=epsilon[0],
        exploration_final_eps=epsilon[1],
        exploration_fraction=epsilon[2],
        policy_kwargs={
            "features_extractor_class": SmallCnn,
            "features_extractor_kwargs": {"convolutions": convolutions, "hidden": hidden},
            "net_arch": [128],
            "optimizer_kwargs": {"fused": True},
        },
        seed=seed,
    )


def controller(model, runs):
    stack = FrameStack(runs, TASK.camera)
    return lambda seen: TASK.actions[
        model.predict(stack.push(seen.frames, seen.first), deterministic=True)[0]
    ]
