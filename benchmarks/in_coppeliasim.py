"""In a CoppeliaSim that is open at its usual address, with an empty scene and stopped.

Name the parts to run: follow, missions, trainer. The last needs `ros2 launch`.
"""

import itertools
import json
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ERRORS, errors, row, run_parts, table, tandem

SEEDS = 5


def run(*words):
    return tandem("run", *words, "--backend", "coppeliasim", "--private")


def follow():
    table(
        "Scenario", "Follower with the largest mean errors", *ERRORS, "Contacts", "Times real time"
    )
    for words in "follow --seconds 120", "follow --robot turtlebot3", "convoy":
        result = run(*words.split())
        name, worst = max(result["followers"].items(), key=lambda pair: errors(pair[1]))
        speed = result["seconds"] / result["wall_seconds"]
        row(f"`{words}`", name, *errors(worst)[:2], result["lost"], result["contacts"], speed)


def missions():
    table("Mission", "Robot", "Successes", "Contacts", "Wall contacts", "Times real time")
    for task, robot in itertools.product(("meet", "u-meet", "push"), ("robotino", "nao")):
        words = task, "--robot", robot, "--set", "report=false"
        runs = [run(*words, "--seed", seed) for seed in range(SEEDS)]
        keys = "success", "contacts", "wall_contacts", "seconds", "wall_seconds"
        good, *contacts, simulated, real = (sum(one[key] for one in runs) for key in keys)
        row(task, robot, f"{good} of {SEEDS}", *contacts, simulated / real)


def trainer():
    table("Seconds", "First tenth (mm)", "Last tenth (mm)", *ERRORS)
    with tempfile.TemporaryDirectory() as out:
        started, words = time.perf_counter(), ("backend:=coppeliasim", "speed:=0", f"out:={out}")
        subprocess.run(
            ["ros2", "launch", "tandem", "train.launch.py", *words], stdout=2, check=True
        )
        seconds, history = time.perf_counter() - started, Path(out, "history.json").read_text()
        gaps = [point["gap_error_mm"] for point in json.loads(history)]
        row(
            round(seconds),
            sum(gaps[:10]) / 10,
            sum(gaps[-10:]) / 10,
            *errors(run("follow", "--policy", out)),
        )


if __name__ == "__main__":
    run_parts(follow, missions, trainer)
