"""Using a policy from Python: images in, the leader's place and a command out."""

import math
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tandem.errors import TandemError
from tandem.follow.control import end_to_end
from tandem.follow.control.dqn import Dqn
from tandem.follow.control.learned import DetectorAndDqn
from tandem.follow.control.loop import ControlLoop
from tandem.follow.control.states import Decision
from tandem.follow.control.timing import Thinner
from tandem.follow.fit import Framer
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Task
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.frames import STACK


def control_loops(policy: Policy, task: Task | None = None) -> Callable[[], ControlLoop]:
    """Makes new loops that share the policy's networks. `task` may move its leader or camera."""
    task = task or policy.task
    if detector := policy.detector(task):
        dqn = Dqn(policy.task, policy.weights)
        trained_goal = policy.task.practice.formation.goal
        return lambda: ControlLoop(task, DetectorAndDqn(policy.task, detector, dqn), trained_goal)
    assert policy.header.network
    network = end_to_end.Network(policy.header.network, policy.task, policy.weights)
    return lambda: ControlLoop(task, end_to_end.EndToEnd(task, network), task.formation.goal)


class RecentFrames:
    """The last four frames of a stream. After a break in it, the first frame stands for all."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._frames = deque[np.ndarray](maxlen=STACK)
        self._stamp: int | None = None

    def add(self, frame: np.ndarray, stamp: int) -> list[np.ndarray]:
        """They are returned oldest first. `stamp` is in nanoseconds."""
        self._frames.extend([frame] * (1 if self._task.continues(self._stamp, stamp) else STACK))
        self._stamp = stamp
        return list(self._frames)


class Follower:
    """A policy behind a camera, with every safety rule. It needs no ROS.

    Images are uint8: grey (H, W) or RGB (H, W, 3). `policy` is a shipped name, a run folder or a
    file. Without a `calibration`, images are taken to come from the policy's own camera, at any
    scale.
    """

    def __init__(
        self, policy: str | Path | Policy, calibration: str | Path | Calibration | None = None
    ) -> None:
        if isinstance(calibration, str | Path):
            calibration = read_calibration(Path(calibration).expanduser())
        self.policy = policy if isinstance(policy, Policy) else Policy.load(policy)
        detector = self.policy.detector()
        self.framer = Framer(self.policy.task, calibration, bool(detector and detector.colour))
        self._new_loop = control_loops(self.policy)
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far."""
        self._loop = self._new_loop()
        self._recent = RecentFrames(self.policy.task)
        self._thinner = Thinner(self.policy.task.period)
        self._decision: Decision | None = None

    def look(self, image: np.ndarray) -> Decision:
        """What it makes of one image alone."""
        return self._new_loop().step([self.framer(image)] * STACK, 0)

    def step(self, image: np.ndarray, seconds: float, moving: bool = True) -> Decision:
        """Answer the next image of a stream, which was taken at `seconds`.

        One that comes sooner than the policy's step gets the last answer again. `moving` says that
        the answers are carried out, which for a recording they are not.
        """
        frame = self.framer(image)
        if not (isinstance(seconds, int | float | np.number) and math.isfinite(seconds)):
            raise TandemError(f"seconds is {seconds!r}; give the time that the image was taken")
        if self._thinner.takes(seconds) or not self._decision:
            stamp = round(1e9 * seconds)
            frames = self._recent.add(frame.copy(), stamp)  # a camera may reuse its buffer
            self._decision = self._loop.step(frames, stamp, held=not moving)
        return self._decision
