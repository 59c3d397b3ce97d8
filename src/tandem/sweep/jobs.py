"""The runs of a sweep, and carrying one out."""

import itertools
import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tandem.errors import TandemError

MAX_RUNS = 10_000
LOG = "log.txt"

RunResult = dict[str, Any]
"""A run's figures by their JSON keys, or else its `error`."""


@dataclass(frozen=True)
class Job:
    """Commands to run in turn. The word `{out}` in them stands for the run's folder."""

    name: str
    values: Mapping[str, str]
    commands: Sequence[Sequence[str]]


def combinations(choices: Mapping[str, Sequence[str]]) -> dict[str, dict[str, str]]:
    """Every combination of the values, by the name of its folder."""
    if (count := math.prod(map(len, choices.values()))) > MAX_RUNS:
        raise TandemError(f"--vary gives {count:,} runs; keep to {MAX_RUNS:,}")
    runs: dict[str, dict[str, str]] = {}
    for values in itertools.product(*choices.values()):
        chosen = dict(zip(choices, values, strict=True))
        name = re.sub(r"[^\w.=,+-]", "_", ",".join(f"{k}={v}" for k, v in chosen.items()))[-200:]
        if runs.setdefault(name, chosen) is not chosen:
            raise TandemError(f"--vary gives the run {name} twice; list each value once")
    return runs


def execute(job: Job, folder: Path, threads: int) -> RunResult:
    """Each command has a process of its own, so that no crash reaches the other runs."""
    result: RunResult = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / LOG).open("a") as log:
            for command in job.commands:
                words = [re.sub(r"^\{out\}", lambda _: str(folder), word) for word in command]
                done = subprocess.run(
                    [sys.executable, "-P", "-m", "tandem", *words, "--json"],
                    env=os.environ | {"OMP_NUM_THREADS": str(threads)},
                    stdout=subprocess.PIPE,
                    stderr=log,
                )
                if done.returncode:
                    lines = (folder / LOG).read_text(errors="replace").splitlines() or [""]
                    said = lines[-1].removeprefix("error: ")
                    return {"error": said if done.returncode > 0 else f"signal {-done.returncode}"}
                result |= json.loads(done.stdout)
    except OSError as error:
        return {"error": str(error)}
    # Paths would be those of the computer that ran it.
    return {key: value for key, value in result.items() if isinstance(value, int | float)}
