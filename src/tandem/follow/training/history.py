"""How a run's errors fell, as a list of points and as TensorBoard scalars."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from tandem.follow.simulation.world import steady_worlds
from tandem.follow.training.q_learning.dqn import Learner
from tandem.util import files

POINTS = 100
Point = dict[str, float]


def measure(learner: Learner, since_step: int) -> Point:
    """The errors since `since_step`, random actions included, in worlds that run as the paper's."""
    recipe = learner.recipe
    replay = learner.replay
    first_row = max(since_step // recipe.worlds, replay.rows - replay.capacity)
    rows = np.arange(first_row, replay.rows) % replay.capacity
    errors = replay.arrays["errors"][rows][:, steady_worlds(recipe.practice, recipe.worlds)]
    errors = errors.reshape(-1, 2)
    formation = recipe.task.formation
    worst_gap, worst_bearing = np.abs(errors).max(axis=0)
    return {
        "step": learner.steps,
        **formation.score(errors),
        "max_gap_error_mm": 1000 * float(worst_gap),
        "max_bearing_error_deg": float(np.degrees(worst_bearing)),
        "reward": float(formation.reward(errors).mean()),
        "td_loss": learner.td_loss,
        "epsilon": learner.epsilon,
    }


def write_scalars(folder: Path, history: Sequence[Point], first: int) -> None:
    """Write the points from index `first` on as one whole event file.

    A resumed run writes over any file that was ahead of its checkpoint, so no step appears twice.
    """
    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch) as writer:
            for point in history[first:]:
                for name in point.keys() - {"step"}:
                    writer.add_scalar(name, point[name], int(point["step"]))
        (events,) = Path(scratch).iterdir()
        files.write_bytes(folder / f"events.out.tfevents.{first:06d}", events.read_bytes())
