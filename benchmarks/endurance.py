"""Runs that are killed or left going (`kills`, `hour`)."""

import json
import multiprocessing
import random
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BIN, row, run_parts, table
from tandem.follow import tensorfile
from tandem.follow.policy_file import KIND
from tandem.follow.training import training
from tandem.follow.training.request import recipe_from


def train(folder):
    """With a checkpoint after every step, so that most kills land in the middle of one."""
    changes = {"recipe": "quick", "steps": 8000, "replay_steps": 4096, "checkpoint_seconds": 0}
    changes["sight"] = {"updates": 40}
    training.train(folder, recipe_from(changes, "kills")[0])


def kills(count=50):
    """SIGKILL at random moments. Each run that gets through must equal an unbroken one."""
    context, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["tandem.follow.training.training", "torch._dynamo"])

    def attempt(folder, seconds):
        process = context.Process(target=train, args=(folder,))
        saved = set(folder.glob("checkpoint/*"))
        process.start()
        while process.is_alive() and set(folder.glob("checkpoint/*")) == saved:
            time.sleep(0.01)  # a kill during start-up would show nothing
        process.join(seconds)
        process.kill()
        process.join()
        return process.exitcode

    def weights(folder):
        return [
            a.tobytes() for a in tensorfile.read(folder / "policy.safetensors", KIND)[1].values()
        ]

    with tempfile.TemporaryDirectory() as out:
        attempt(Path(out, "whole"), None)
        killed, finished, equal = 0, 0, 0
        while True:
            folder = Path(out, str(finished))
            code = attempt(folder, rng.uniform(0, 0.5) if killed < count else None)
            if code > 0:
                raise SystemExit(f"a run failed to resume after {killed} kills")
            killed += code < 0
            if code == 0:
                finished += 1
                equal += weights(folder) == weights(Path(out, "whole"))
                if killed >= count:
                    break
    table("Kills", "Runs finished", "Equal to the unbroken run")
    row(killed, finished, equal)


def hour():
    """Resident memory over a simulated hour in the physics backend."""
    keys = "success", "contacts", "wall_contacts"
    table("Scenario", *keys, "MB at 25%", "At 50%", "At 95%")
    for scenario in "follow", "patrol":
        words = "run", scenario, "--seconds", "3600", "--private", "--set", "report=false", "--json"
        megabytes = []
        with (
            tempfile.TemporaryFile() as out,
            subprocess.Popen([BIN / "tandem", *words], stdout=out) as run,
        ):
            while run.poll() is None:
                megabytes.append(int(Path(f"/proc/{run.pid}/statm").read_text().split()[1]) / 256)
                time.sleep(1)
            out.seek(0)
            result = json.load(out)
        memory = (round(megabytes[int(share * len(megabytes))]) for share in (0.25, 0.5, 0.95))
        row(scenario, *map(result.get, keys), *memory)


if __name__ == "__main__":
    run_parts(kills, hour)
