"""A trained follower, as it is stored: what it is for, and its weights."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tandem.errors import TandemError
from tandem.follow import policy_file, tensorfile
from tandem.follow.control import dqn
from tandem.follow.networks.layers import Shapes, Weights
from tandem.follow.networks.paper import network_for
from tandem.follow.perception.detector import Detector
from tandem.follow.perception.sight import Sight
from tandem.follow.perception.sight_detector import SightDetector
from tandem.follow.task.definition import Task
from tandem.robots.appearance.models import packed


@dataclass(frozen=True)
class Policy:
    header: policy_file.Header
    weights: Weights
    path: Path | None = None
    """Where it was loaded from."""

    @property
    def task(self) -> Task:
        return self.header.task

    @property
    def sight(self) -> Sight | None:
        return Sight(self.header.sight, self.weights) if self.header.sight else None

    def detector(self, task: Task | None = None) -> Detector | None:
        """What finds its leader, for a `task` that may turn its camera. The paper's has none."""
        if not (sight := self.sight):
            return None
        return SightDetector(task or self.task, sight, self.header.distance_scale)

    def save(self, path: Path) -> None:
        """With the shapes of any robot that has a user's own model."""
        arrays = {**self.weights, "actions": self.task.actions}
        arrays |= packed(self.task.robot) | packed(self.task.leader_robot)
        header = self.header.holding_models(policy_file.FILE_NAME).model_dump(mode="json")
        tensorfile.write(path, policy_file.KIND, header, arrays)

    @classmethod
    def load(cls, policy: str | Path) -> Self:
        """Open a policy file, a run folder or a shipped policy."""
        path = policy_file.locate(policy)
        stored, arrays = tensorfile.read(path, policy_file.KIND)
        actions = arrays.pop("actions", np.zeros(0))
        weights = {name: array for name, array in arrays.items() if not name.startswith("model.")}
        loaded = cls(policy_file.header_of(stored, path), weights, path)
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise loaded.damaged("it holds NaN or infinity")
        usual = loaded.task.actions
        if actions.shape != usual.shape or not np.allclose(actions, usual, rtol=0, atol=1e-9):
            raise loaded.damaged("its actions are not its task's")
        shapes = {name: array.shape for name, array in weights.items()}
        if odd := shapes.items() ^ loaded._shapes().items():
            raise loaded.damaged(f"size mismatch for {min(odd)[0]}")
        return loaded

    def _shapes(self) -> Shapes:
        """Of the weights that its header calls for."""
        if self.header.sight:
            return self.header.sight.shapes() | dqn.SHAPES
        assert self.header.network
        try:
            return network_for(self.header.network, self.task).shapes()
        except ValueError as error:
            raise self.damaged(error) from error

    def damaged(self, cause: object) -> TandemError:
        cause = " ".join(str(cause).split())[:200]
        return TandemError(f"{self.path} is damaged ({cause}); copy or train it again")


def knows(learned: Task, task: Task) -> tuple[bool, bool]:
    """Whether the sight of one task knows the leader of another, and its camera's point of view."""
    own = learned.leader_robot
    other = task.leader_robot
    looks = [(robot.model_digest or robot.model, robot.look, robot.size) for robot in (own, other)]
    camera, theirs = learned.camera, task.camera
    if "top" in (camera.view, theirs.view):
        return looks[0] == looks[1], camera == theirs
    most_down = 10 if own.look == "epuck" else 20
    alike = 0.7 < theirs.mount_height / camera.mount_height < 1.45
    return looks[0] == looks[1], alike and -10 <= theirs.pitch_deg - camera.pitch_deg <= most_down


def nearest_shipped(task: Task) -> Path:
    """The shipped policy whose sight has least to learn for `task`."""

    def unlike(path: Path) -> tuple[bool, bool, bool, float, float]:
        other = policy_file.read_header(path).task
        slender = [one.look.height / one.leader_robot.outer_radius for one in (task, other)]
        return (
            other.camera.view != task.camera.view,
            (other.leader_robot.look == "epuck") != (task.leader_robot.look == "epuck"),
            not knows(other, task)[0],
            abs(math.log(slender[0] / slender[1])),
            abs(other.camera.focal_length - task.camera.focal_length),
        )

    return min(policy_file.shipped().values(), key=unlike)


def shipped_sight(task: Task) -> Sight:
    sight = Policy.load(nearest_shipped(task)).sight
    assert sight
    return sight
