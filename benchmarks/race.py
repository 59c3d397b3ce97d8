"""Seconds of learning until 1.0 mm and 0.5 degrees, for Tandem and for Stable-Baselines3's DQN.

Both anneal, so each one's time is that of its shortest whole run that gets there: for each seed,
runs grow by a fifth until one does. Imports, compiling and scoring are left out.
"""

import itertools
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch

import peer
from harness import ERRORS, errors, row, run_parts, table
from tandem.follow import evaluation
from tandem.follow.policy import Policy
from tandem.follow.simulation.world import KinematicWorld
from tandem.follow.training import training
from tandem.follow.training.q_learning.q_networks import FrameNetwork
from tandem.follow.training.request import recipe_from
from tandem.vision.frames import FrameStack

SEEDS = range(5)
FIRST_STEPS, GROWTH = 3000, 1.2
FROM_REWARDS = {
    "recipe": "paper",
    "network": {"convolutions": [(8, 7, 7, 0), (16, 3, 3, 0)], "hidden": 64},
    "reward": "progress",
    "discount": peer.DISCOUNT,
    "optimiser": "soap",
    "soap": {"momentum": 0.75, "squares": 0.94, "refresh_every": 8, "longest_side": 600},
    "learning_rate": 0.012,
    "anneal": True,
    "ramp_updates": 20,
    "bfloat16": False,
    "overlap": True,
    "worlds": 32,
    "steps_per_update": 32,
    "batch": 64,
    "warm_up_steps": 128,
    "target_copy_steps": 96,
    "epsilon_start": 0.8,
    "epsilon_end": 0.012,
}
"""The paper's learner, with a small network, from 300 trials like the peer's and six more."""


def score(controller):
    world = KinematicWorld(peer.TASK, evaluation.RUNS, evaluation.scoring_rng(0))
    return evaluation.run(peer.TASK, world, controller).score()


def good_enough(result):
    return result["gap_error_mm"] <= 1 and result["bearing_error_deg"] <= 0.5 and not result["lost"]


def greedy(policy):
    """Its action of greatest value, for all runs at once, as the peer's is taken."""
    network = FrameNetwork(policy.header.network, peer.TASK)
    stack = FrameStack(evaluation.RUNS, peer.TASK.camera)
    network.load(policy.weights)

    @torch.no_grad()
    def drive(seen):
        frames = torch.from_numpy(stack.push(seen.frames, seen.first)).permute(0, 2, 3, 1)
        return peer.TASK.actions[network(frames / 255, None).values.argmax(dim=1).numpy()]

    return drive


def from_rewards(seed, steps):
    lengths = {"steps": steps, "replay_steps": steps, "epsilon_steps": round(0.37 * steps)}
    recipe = recipe_from(FROM_REWARDS | lengths | {"seed": seed}, "race")[0]
    with tempfile.TemporaryDirectory() as out, mock.patch.object(training, "write_report"):
        started = time.perf_counter()
        training.train(Path(out), recipe)
        seconds, policy = time.perf_counter() - started, Policy.load(out)
    return seconds, score(greedy(policy))


def peers(seed, steps):
    model = peer.make(seed, steps, **peer.TUNED)
    started = time.perf_counter()
    model.learn(steps)
    return time.perf_counter() - started, score(peer.controller(model, evaluation.RUNS))


def shortest(name, learn):
    """The median over the seeds of the seconds that `learn` needs."""
    learn(0, 600)  # loads the compiled code
    times = []
    for seed in SEEDS:
        for rung in itertools.count():
            steps = round(FIRST_STEPS * GROWTH**rung)
            seconds, result = learn(seed, steps)
            if good_enough(result):
                break
            if steps > 10 * FIRST_STEPS:
                raise SystemExit(f"{name} had not got there after {steps:,} steps")
        row(name, seed, seconds, f"{steps:,}", *errors(result))
        times.append(seconds)
    return statistics.median(times)


def race():
    table("Learner", "Seed", "Seconds", "Frames", *ERRORS)
    theirs = shortest("Stable-Baselines3", peers)
    ours = shortest("Tandem", from_rewards)
    print(f"\nThe medians are {theirs:.2f} s and {ours:.2f} s: {theirs / ours:.1f} times sooner.")


if __name__ == "__main__":
    run_parts(race)
