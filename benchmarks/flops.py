"""The learner's speed beside Stable-Baselines3's DQN (`race`) and the processor's (`flops`)."""

import functools
import itertools
import json
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from harness import ERRORS, errors, row, run_parts, table
from tandem.cores import cores
from tandem.follow import evaluation, training
from tandem.follow.dqn import PROGRESS_SCALE, Learner
from tandem.follow.kinematic.world import KinematicWorld
from tandem.follow.policy import Policy
from tandem.follow.request import recipe_from
from tandem.follow.task import Task
from tandem.vision.frames import FrameStack

TASK = Task()
QUICK = recipe_from({"recipe": "quick"}, "race")[0]
HEAD_START = 20
"""The peer gets this many times as long as Tandem's slowest seed took."""


def score(controller, steps=evaluation.STEPS):
    world = KinematicWorld(TASK, evaluation.RUNS, evaluation.scoring_rng(0))
    return evaluation.run(TASK, world, controller, range(steps)).score()


def good_enough(result):
    return result["gap_error_mm"] <= 1 and result["bearing_error_deg"] <= 0.5 and not result["lost"]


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
    """`quick`'s convolutions, for a peer whose updates cost as little."""

    def __init__(self, space):
        super().__init__(space, 64)
        layers, channels = [], 4
        for width, kernel, stride, padding in QUICK.network.convolutions:
            layers += [nn.Conv2d(channels, width, kernel, stride, padding), nn.ReLU()]
            channels = width
        inputs = channels * int(np.prod(QUICK.network.feature_map(TASK.camera)))
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(inputs, 64), nn.LayerNorm(64))

    def forward(self, frames):
        return self.layers(4 * frames - 2).relu()


PEERS = {
    "its own network": {"learning_rate": 3e-4},
    "the small network": {
        "learning_rate": 1e-3,
        "policy_kwargs": {"features_extractor_class": SmallCnn, "net_arch": [128]},
    },
}


class Stopwatch(BaseCallback):
    """Anneals over `limit` seconds, and scores the peer twenty times with the clock stopped."""

    def __init__(self, limit):
        super().__init__()
        self.limit, self.seconds, self.scores = limit, 0.0, []
        self.resumed = time.perf_counter()

    def share_left(self, _=None):
        return max(1 - (self.seconds + time.perf_counter() - self.resumed) / self.limit, 0)

    def _on_step(self):
        if time.perf_counter() - self.resumed < self.limit / 20:
            return True
        self.seconds += time.perf_counter() - self.resumed
        self.scores.append(score(self.controller(), 100))
        if good_enough(self.scores[-1]):
            self.scores[-1] = score(self.controller())
        self.resumed = time.perf_counter()
        return self.seconds < self.limit and not good_enough(self.scores[-1])

    def controller(self):
        stack = FrameStack(evaluation.RUNS, TASK.camera)
        return lambda seen: TASK.actions[
            self.model.predict(stack.push(seen.frames, seen.first), deterministic=True)[0]
        ]


def peer(limit, learning_rate, **settings):
    torch.set_num_threads(cores())
    watch = Stopwatch(limit)
    worlds = DummyVecEnv([lambda: ProgressReward(gymnasium.make("tandem/Follow-v0"))] * 16)
    model = DQN(
        "CnnPolicy",
        worlds,
        learning_rate=lambda _: learning_rate * min(watch.share_left() / 0.7, 1),
        gamma=QUICK.discount,
        buffer_size=50_000,
        learning_starts=512,
        batch_size=64,
        train_freq=1,
        target_update_interval=800,
        exploration_initial_eps=0.6,
        exploration_final_eps=0.1,
        exploration_fraction=20_000 / 10**7,
        seed=0,
        **settings,
    )
    model.learn(10**7, watch)
    best = min(watch.scores, key=lambda result: result["gap_error_mm"])
    return (
        watch.seconds,
        model.num_timesteps,
        watch.scores[-1] if good_enough(watch.scores[-1]) else best,
    )


def own(seed, steps):
    """Seconds of learning, without imports and the report, as for the peer."""
    with tempfile.TemporaryDirectory() as out:
        recipe = recipe_from({"recipe": "quick", "seed": seed, "steps": steps}, "race")[0]
        policy = Policy.load(training.train(Path(out), recipe)["policy"])
        seconds = json.loads(Path(out, "history.json").read_text())[-1]["seconds"]
    return seconds, steps, score(evaluation.from_pixels(policy, evaluation.RUNS))


def race():
    """Tandem anneals, so its time is that of the shortest whole run that is good enough."""
    table("Learner", "Reached 1.0 mm and 0.5 degrees", "Seconds", "Steps", *ERRORS)

    def show(name, seconds, steps, result):
        row(
            name,
            "yes" if good_enough(result) else "no",
            f"{seconds:.1f}",
            f"{steps:,}",
            *errors(result),
        )
        return seconds

    slowest = 0
    for seed in range(3):
        runs = (own(seed, steps) for steps in itertools.count(4000, 2000))
        reached = next(run for run in runs if good_enough(run[2]) or run[1] > 40_000)
        slowest = max(slowest, show(f"Tandem `quick`, seed {seed}", *reached))
    for name, settings in PEERS.items():
        show(f"Stable-Baselines3, {name}", *peer(HEAD_START * slowest, **settings))


def rate(work, flops, seconds=2.0):
    """GFLOP/s."""
    work()
    started, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        work()
        count += 1
    return flops * count / elapsed / 1e9


def matrix_rate(precision):
    """The better of PyTorch's two libraries, since MKL is held back on some processors."""
    torch.set_num_threads(cores())
    square = torch.randn(2048, 2048).to(precision)
    products = (functools.partial(nn.functional.linear, m, m) for m in (square, square.to_mkldnn()))
    return max(rate(product, 2 * 2048**3) for product in products)


def flops():
    """Whole updates, with sampling and the optimiser, counting only the networks' arithmetic."""
    table("Recipe", "Precision", "Learner (GFLOP/s)", "Matrix multiply (GFLOP/s)", "Share")
    for name, bfloat16 in itertools.product(("paper", "robust"), (True, False)):
        changes = {"recipe": name, "bfloat16": bfloat16, "steps_per_update": 1, "warm_up_steps": 0}
        recipe = recipe_from(changes | {"worlds": 16}, "flops")[0]
        learner, world = Learner(recipe), KinematicWorld(TASK, 16, np.random.default_rng(0))
        learner.remember(world.reset())
        for _ in range(50):
            learner.remember(world.step(TASK.actions[learner.act()]))

        def update(learner=learner):
            learner.updates = learner.steps - 10
            learner.learn()

        batch = torch.zeros(recipe.batch, 84, 84, 4), torch.zeros(recipe.batch, 3, 2)
        with FlopCounterMode(display=False) as counter:
            learner.target(*batch)
            learner.online(*batch).values.sum().backward()
        achieved = rate(update, 10 * counter.get_total_flops())
        learner.settle()
        peak = matrix_rate(learner.precision)
        precision = str(learner.precision).removeprefix("torch.")
        row(name, precision, round(achieved), round(peak), f"{achieved / peak:.0%}")


if __name__ == "__main__":
    run_parts(race, flops)
