"""The policy `person`. It has no file, and is put together for whichever robot it is to drive."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tandem.follow.control.dqn import Dqn
from tandem.follow.fit import Framer, check_image
from tandem.follow.people.detector import PersonDetector
from tandem.follow.people.loop import PersonLoop
from tandem.follow.people.model import load_network
from tandem.follow.people.task import USUAL_ROBOT, check_view, person_task, warn_if_slow
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Keep, Task
from tandem.robots.robot_file import read_robot
from tandem.vision.calibration import Calibration

CONTROLLER = "turtlebot4"
"""The shipped policy whose DQN it uses. That works in shares of a task's own speeds."""


@dataclass(frozen=True)
class PersonPolicy:
    task: Task
    path: Path | None = None
    """The user's own detector, in place of FastestDet."""

    @classmethod
    def on_robot(
        cls, robot: str | Path | None, gap: float | None, lidar: bool, detector: str | Path | None
    ) -> Self:
        """`robot` is a shipped type or a robot file."""
        body = read_robot(robot or USUAL_ROBOT)
        warn_if_slow(body)
        task = person_task(body if lidar else body.model_copy(update={"lidar": None}), gap)
        return cls(task, Path(detector) if detector else None)

    def control_loops(self, keep: Keep) -> Callable[[], PersonLoop]:
        """Makes new loops that share the networks."""
        task = self.task
        check_view(task)
        network = load_network(self.path)
        dqn = Dqn(task, Policy.load(CONTROLLER).weights)
        return lambda: PersonLoop(task, PersonDetector(network, task.mounted), dqn, keep)


class RawFramer(Framer):
    """Leaves images as they are, since the detector takes any, and distant people need each pixel.

    With no `lens`, images of any shape are taken to be as wide in angle as the task's camera.
    """

    def __call__(self, image: np.ndarray) -> np.ndarray:
        check_image(image)
        return image

    def lens(self, shape: tuple[int, ...]) -> Calibration:
        height, width = shape[:2]
        if self._lens:
            return self._lens.resized(width, height)
        camera = self.camera
        return Calibration.pinhole(width, height, camera.focal_length * width / camera.width)
