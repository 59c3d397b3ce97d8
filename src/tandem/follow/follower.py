"""Using a policy from Python: images in, the leader's place and a command out."""

import functools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tandem.errors import TandemError
from tandem.follow.control import end_to_end
from tandem.follow.control.brain import Brain, SightAndControl
from tandem.follow.control.control import Control
from tandem.follow.control.pilot import Decision, Pilot
from tandem.follow.control.timing import Thinner
from tandem.follow.fit import Framer
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Task
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.frames import STACK, FrameStack


def pilots(policy: Policy, task: Task | None = None) -> Callable[[], Pilot]:
    """Makes fresh pilots that share the policy's networks. `task` may turn its camera."""
    task = task or policy.task
    brain: Callable[[], Brain]
    if detector := policy.detector(task):
        parts = detector, Control(policy.task, policy.weights)
        brain = functools.partial(SightAndControl, policy.task, *parts)
    else:
        assert policy.header.network
        network = end_to_end.Network(policy.header.network, policy.task, policy.weights)
        brain = functools.partial(end_to_end.EndToEnd, task, network)
    return lambda: Pilot(
        task, brain(), policy.task.practice.formation.goal if detector else task.formation.goal
    )


class Follower:
    """A policy behind a camera. Images are uint8: grey (H, W) or RGB (H, W, 3).

    `policy` is a shipped name, a run folder or a file. Without a `calibration`, images are taken to
    come from the policy's own camera, at any scale.
    """

    def __init__(
        self, policy: str | Path, calibration: str | Path | Calibration | None = None
    ) -> None:
        if isinstance(calibration, str | Path):
            calibration = read_calibration(Path(calibration).expanduser())
        self.policy = Policy.load(policy)
        self.framer, self._new_pilot = Framer(self.policy.task, calibration), pilots(self.policy)
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far."""
        task = self.policy.task
        self._pilot, self._stack = self._new_pilot(), FrameStack(1, task.camera)
        self._thinner = Thinner(task.period)
        self._last: tuple[int, Decision] | None = None

    def look(self, image: np.ndarray) -> Decision:
        """What it makes of one image alone."""
        return self._new_pilot()(np.array([self.framer(image)] * STACK), 0)

    def step(self, image: np.ndarray, seconds: float, moving: bool = True) -> Decision:
        """Answer the next image of a stream, which was taken at `seconds`.

        One that comes sooner than the policy's step gets the last answer again. `moving` says that
        the answers are carried out, which for a recording they are not.
        """
        frame = self.framer(image)
        if not (isinstance(seconds, int | float | np.number) and math.isfinite(seconds)):
            raise TandemError(f"seconds is {seconds!r}; give the time that the image was taken")
        if self._thinner.takes(seconds) or not self._last:
            stamp = round(1e9 * seconds)
            first = not self.policy.task.continues(self._last[0] if self._last else None, stamp)
            stack = self._stack.push(frame[None], np.array([first]))[0]
            self._last = stamp, self._pilot(stack, stamp, held=not moving)
        return self._last[1]
