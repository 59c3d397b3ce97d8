"""A training run from start or checkpoint to policy and report, whatever feeds its learner."""

import json
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tandem.errors import TandemError
from tandem.follow import evaluation, policy_file
from tandem.follow.evaluation import report
from tandem.follow.perception.sight import Sight
from tandem.follow.policy import Policy
from tandem.follow.simulation.world import KinematicWorld
from tandem.follow.training import history
from tandem.follow.training.checkpoint import Checkpoints
from tandem.follow.training.device import device_for
from tandem.follow.training.progress import Progress
from tandem.follow.training.q_learning.dqn import Learner
from tandem.follow.training.q_learning.sightings import SightingWorld
from tandem.follow.training.recipes import Recipe
from tandem.follow.training.request import Photos
from tandem.follow.training.run_folder import RunFolder
from tandem.follow.training.sight.teaching import trained_sight
from tandem.util import files

REPORT_RUNS, REPORT_STEPS = 4, 200
MAX_HISTORY_BYTES = 10_000_000


class Run:
    """The learner, and all that is written about it. `source` arrays are saved along with it."""

    def __init__(
        self, folder: RunFolder, recipe: Recipe, command: str, sight: Sight | None
    ) -> None:
        self.folder = folder
        self.recipe = recipe
        self.sight = sight
        self._command = command
        self.learner = Learner(recipe)
        self._checkpoints = Checkpoints(folder.checkpoint, self.learner)
        self.saved, self.saved_arrays = self._checkpoints.restore() or ({}, {})
        """What the source gave the last checkpoint."""
        self.resumed_from_step = self.learner.steps
        self._start: policy_file.Header | None = None
        if recipe.start_from and not self.saved:
            self.learner.start_from(Policy.load(recipe.start_from))
        if recipe.start_from:
            with suppress(TandemError):  # a resumed run does not need that file any more
                self._start = policy_file.read_header(recipe.start_from)
        self._history: list[history.Point] = self.saved.get("history", [])
        self._points_written = len(self._history)
        self._saved_at = time.monotonic()
        self._started = self._saved_at - self.saved.get("seconds", 0.0)
        self._progress = Progress("controller" if sight else "DQN", recipe.steps)

    @property
    def complete(self) -> bool:
        return self.learner.steps >= self.recipe.steps

    @property
    def checkpoint_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.recipe.checkpoint_seconds

    def record(self) -> None:
        """Note the progress made. Call it after each step."""
        steps = self.learner.steps
        last = int(self._history[-1]["step"]) if self._history else 0
        if steps * history.POINTS // self.recipe.steps > last * history.POINTS // self.recipe.steps:
            point = history.measure(self.learner, last)
            self._history.append(point | {"seconds": time.monotonic() - self._started})
            self._progress.note = (
                f"errors while exploring {point['gap_error_mm']:.1f} mm, "
                f"{point['bearing_error_deg']:.1f} deg"
            )
        self._progress.advance_to(steps)

    def checkpoint(
        self,
        header: Mapping[str, Any] | None = None,
        arrays: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.learner.settle()
        self._saved_at = time.monotonic()
        self._write_scalars()
        own = {"history": self._history, "seconds": self._saved_at - self._started}
        self._checkpoints.save({**(header or {}), **own}, arrays or {})

    def finish(self) -> None:
        """Write the policy, which marks the run as finished."""
        self.learner.settle()
        self._write_scalars()
        files.write_bytes(self.folder.history, json.dumps(self._history).encode())
        recipe = self.recipe
        sight = self.sight
        start = self._start
        taught = recipe.sight and recipe.sight.updates
        header = policy_file.Header(
            task=recipe.task,
            sight=sight.shape if sight else None,
            network=recipe.network,
            command=self._command,
            distance_scale=start.distance_scale if start and not taught else 1.0,
            only_world=self._only_world(),
            taught_from_photos=bool(recipe.leader_photos or (start and start.taught_from_photos)),
        )
        weights = self.learner.online.arrays() | (sight.weights if sight else {})
        Policy(header, weights).save(self.folder.policy)

    def close(self) -> None:
        self._progress.close()

    def _only_world(self) -> Literal["kinematic"] | None:
        recipe = self.recipe
        if recipe.sight and not recipe.sight.updates:  # its sight is another policy's
            return self._start.only_world if self._start else None
        return "kinematic" if recipe.source == "kinematic" and not recipe.random_scenes else None

    def _write_scalars(self) -> None:
        if len(self._history) > self._points_written:
            history.write_scalars(self.folder.tensorboard, self._history, self._points_written)
            self._points_written = len(self._history)


@contextmanager
def opened(
    folder: RunFolder,
    recipe: Recipe,
    command: str,
    photos: Photos | None = None,
    interrupted: threading.Event | None = None,
) -> Iterator[Run | None]:
    """The DQN's run in `folder`, begun or resumed, once sight has learned what it has to.

    None if it is already finished, or if sight was `interrupted`.
    """
    device_for(recipe.device)  # a refusal leaves no folder
    with folder.claimed(recipe):
        run = None
        if not folder.policy.exists() and not recipe.sight:
            run = Run(folder, recipe, command, None)
        elif not folder.policy.exists():
            sight = trained_sight(folder, recipe, photos or Photos(), interrupted)
            run = Run(folder, recipe, command, sight) if sight else None
        try:
            yield run
        finally:
            if run:
                run.close()
        if folder.policy.exists():  # even if it was there before: a kill may have left these undone
            Policy.load(folder.policy)  # the checkpoint is kept unless that is whole
            shutil.rmtree(folder.checkpoint, ignore_errors=True)
            if not folder.report.exists():
                write_report(folder)


def outcome(folder: RunFolder, recipe: Recipe, run: Run | None) -> dict[str, Any]:
    """What a run has come to. `policy` is None until it has finished."""
    finished = folder.policy.exists()
    steps = recipe.steps if finished else 0
    return {
        "policy": folder.policy.resolve() if finished else None,
        "report": folder.report.resolve() if finished else None,
        "resumed_from_step": run.resumed_from_step if run else steps,
        "steps": run.learner.steps if run else steps,
    }


def train(
    path: Path,
    recipe: Recipe,
    photos: Photos | None = None,
    command: str = "",
    interrupted: threading.Event | None = None,
) -> dict[str, Any]:
    """Train in the kinematic world until done, or until `interrupted`. Returns the `outcome`."""
    folder = RunFolder(path)
    with opened(folder, recipe, command, photos, interrupted) as run:
        if run:
            _learn(run, photos or Photos(), interrupted or threading.Event())
    return outcome(folder, recipe, run)


def _learn(run: Run, photos: Photos, interrupted: threading.Event) -> None:
    recipe = run.recipe
    learner = run.learner
    actions = recipe.task.actions
    rng = np.random.default_rng([recipe.seed, 0])
    world = (
        SightingWorld(recipe.task.practice, recipe.worlds, rng, recipe.practice)
        if recipe.sight
        else KinematicWorld(recipe.task, recipe.worlds, rng, recipe.practice, photos.rooms)
    )
    if run.saved:
        rng.bit_generator.state = run.saved["rng"]
        for name, array in world.state().items():
            array[:] = run.saved_arrays[name]
    else:
        learner.remember(world.reset())
    while not run.complete:
        learner.remember(world.step(actions[learner.act()]))
        learner.learn()
        run.record()
        stopping = interrupted.is_set()
        if stopping or run.checkpoint_due:
            run.checkpoint({"rng": rng.bit_generator.state}, world.state())
        if stopping:
            return
    run.finish()


def write_report(folder: RunFolder) -> None:
    policy = Policy.load(folder.policy)
    # A leader that is known only from photographs is not in the simulator, so one run says all.
    drawn = policy.task.leader_robot.model or not policy.header.taught_from_photos
    runs = REPORT_RUNS if drawn else 1
    traces = evaluation.evaluate({"policy": (policy, policy.task)}, "kinematic", runs, REPORT_STEPS)
    points = json.loads(files.read_bytes(folder.history, MAX_HISTORY_BYTES))
    report.write_report(folder.report, policy, "kinematic", traces, points)
