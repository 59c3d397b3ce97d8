"""The follower's figures. Name the parts to run, or get all of those listed at the end."""

import tempfile
import time

import numpy as np

from harness import ERRORS, errors, row, run_parts, table, tandem
from pictures import folder_of_samples
from tandem.follow.simulation.world import KinematicWorld, Practice
from tandem.follow.standard import CAMERAS


def world():
    table("Camera", "Plain scene (frames/s)", "Random scenes (frames/s)")
    for name, task in CAMERAS.items():
        rates = []
        for practice in Practice(), Practice(episode_steps=10, randomise=True):
            worlds = KinematicWorld(task, 32, np.random.default_rng(0), practice)
            worlds.reset()
            started = time.perf_counter()
            for actions in np.random.default_rng(0).integers(25, size=(300, 32)):
                worlds.step(task.actions[actions])
            rates.append(f"{300 * 32 / (time.perf_counter() - started):,.0f}")
        row(name, *rates)


def scored(policy, world):
    """In physics, the walls are papered with photographs."""
    with tempfile.TemporaryDirectory() as out, folder_of_samples() as photos:
        words = ["--world", world, *["--photos", photos] * (world == "physics")]
        return tandem("follow", "eval", policy, *words, "--report", f"{out}/eval.html")


def trained(world, *cases):
    """Train with each case's options, and score the policy in `world`."""
    table("Options", "Whole command (s)", "Peak memory (GB)", *ERRORS)
    for options in cases:
        with tempfile.TemporaryDirectory() as out:
            run = tandem("follow", "train", "--out", out, *options.split())
            score = scored(out, world)
        row(f"`{options}`", round(run["wall_seconds"]), run["peak_gb"], *errors(score))


def quick():
    options = "--recipe quick --camera {} --seed {}"
    trained("kinematic", *(options.format(c, s) for c in ("front", "top") for s in range(3)))


def robust():
    trained("physics", "--recipe robust")


def formations():
    trained("physics", "--gap 0.25", "--angle 30")


def paper():
    trained("kinematic", "--recipe paper")


def shipped():
    table("Policy", "Controller", *ERRORS, "Worst room (mm)")
    for name in CAMERAS:
        score = scored(name, "physics")
        row(name, "policy", *errors(score), max(run["gap_error_mm"] for run in score["runs"]))
        for baseline, its_score in score["baselines"].items():
            row("", baseline, *errors(its_score), "")


if __name__ == "__main__":
    run_parts(world, quick, robust, shipped, formations, paper)
