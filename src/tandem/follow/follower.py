"""Using a policy from Python: images in, the leader's place and a command out."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

import numpy as np

from tandem.errors import TandemError
from tandem.follow.control import end_to_end
from tandem.follow.control.dqn import Dqn
from tandem.follow.control.learned import DetectorAndDqn
from tandem.follow.control.loop import ControlLoop
from tandem.follow.control.states import Decision
from tandem.follow.control.timing import Thinner
from tandem.follow.fit import Framer, on_robots, posted
from tandem.follow.people.loop import PersonLoop
from tandem.follow.people.policy import PersonPolicy, RawFramer
from tandem.follow.perception.detector import Box
from tandem.follow.policy import Policy
from tandem.follow.policy_file import is_person
from tandem.follow.task.definition import Keep, Task
from tandem.robots.robot_file import read_robot
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.frames import STACK

FIXED_FORMATION = (
    "a policy without sight keeps only the formation that it learned; use recipe robust"
)


def control_loops(
    policy: Policy, task: Task | None = None, keep: Keep = "place"
) -> Callable[[], ControlLoop]:
    """Makes new loops that share the policy's networks. `task` may move its leader or camera."""
    task = task or policy.task
    if detector := policy.detector(task):
        dqn = Dqn(policy.task, policy.weights)
        trained_goal = policy.task.practice.formation.goal
        return lambda: ControlLoop(
            task, DetectorAndDqn(policy.task, detector, dqn), trained_goal, keep
        )
    assert policy.header.network
    if keep == "trail":
        raise TandemError("`keep: trail` needs a policy with a detector; use recipe robust")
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
    scale. `gap` is in metres, and `robot` a shipped type or a robot file, where they are not the
    policy's. With `keep="trail"`, give it odometry, and scans unless `lidar` is false.
    `detector` is an ONNX file in the YOLO layout, for the policy `person`.
    """

    def __init__(
        self,
        policy: str | Path | Policy,
        calibration: str | Path | Calibration | None = None,
        *,
        keep: Keep = "place",
        gap: float | None = None,
        robot: str | Path | None = None,
        lidar: bool = True,
        detector: str | Path | None = None,
    ) -> None:
        if keep not in get_args(Keep):
            raise TandemError(f"keep is {keep!r}; use 'place' or 'trail'")
        if isinstance(calibration, str | Path):
            calibration = read_calibration(Path(calibration).expanduser())
        self.policy: Policy | PersonPolicy
        self._new_loop: Callable[[], ControlLoop]
        if is_person(policy):
            self.policy = PersonPolicy.on_robot(robot, gap, lidar, detector)
            self.framer: Framer = RawFramer(self.policy.task, calibration)
            self._new_loop = self.policy.control_loops(keep)
        elif detector:
            raise TandemError(f"a detector is only for the policy person, and this is {policy}")
        else:
            self.policy = policy if isinstance(policy, Policy) else Policy.load(policy)
            task = posted(self.policy.task, "Follower", gap)
            if robot:
                task = on_robots(
                    task, str(policy), read_robot(str(robot)), task.leader_robot, calibrated=True
                )
            if not lidar:
                task = task.model_copy(
                    update={"robot": task.robot.model_copy(update={"lidar": None})}
                )
            own = self.policy.detector()
            if gap is not None and not own:
                raise TandemError(FIXED_FORMATION)
            self.framer = Framer(self.policy.task, calibration, bool(own and own.colour))
            self._new_loop = control_loops(self.policy, task, keep)
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far."""
        self._loop = self._new_loop()
        self._recent = RecentFrames(self.policy.task)
        self._thinner = Thinner(self.policy.task.period)
        self._decision: Decision | None = None
        self._selection: Box | None = None

    def select(self, box: Sequence[float]) -> None:
        """For the policy `person`: follow whoever is at x, y, width, height in the next image."""
        self._person_loop("a box")
        self._selection = Box(*box)

    def add_depth(self, depth: np.ndarray, seconds: float) -> None:
        """For the policy `person`: metres (H, W) along the lens's axis, aligned with the images."""
        _check_time(seconds, "depth image")
        self._person_loop("a depth image").add_depth(depth, seconds)

    def look(self, image: np.ndarray) -> Decision:
        """What it makes of one image alone."""
        loop = self._new_loop()
        frame = self.framer(image)
        if isinstance(loop, PersonLoop):
            loop.choose_at_once = True
            self._prepare(loop, frame)
        return loop.step([frame] * STACK, 0)

    def add_odometry(self, x: float, y: float, yaw: float, seconds: float) -> None:
        """The robot's pose by its own odometry, in metres and radians, on the images' clock."""
        _check_time(seconds, "odometry")
        self._loop.sensors.add_odometry(x, y, yaw, seconds)

    def add_scan(self, points: np.ndarray, seconds: float) -> None:
        """A lidar's hits (n, 2): metres ahead of the robot's centre, and to its left.

        From the first scan on, it brakes for them, and stands whenever they cease.
        """
        _check_time(seconds, "scan")
        points = np.asarray(points, float)
        if points.size and points.shape[1:] != (2,):
            raise TandemError(
                f"the scan has shape {points.shape}; give (n, 2) points, such as those of "
                "tandem.robots.scan.Scan(ranges, angle_min, angle_increment).points(lidar)"
            )
        points = points.reshape(-1, 2)
        self._loop.sensors.add_scan(points[np.isfinite(points).all(axis=1)], seconds)

    def step(self, image: np.ndarray, seconds: float, moving: bool = True) -> Decision:
        """Answer the next image of a stream, which was taken at `seconds`.

        One that comes sooner than the policy's step gets the last answer again. `moving` says that
        the answers are carried out, which for a recording they are not.
        """
        frame = self.framer(image)
        _check_time(seconds, "image")
        if self._thinner.takes(seconds) or self._selection or not self._decision:
            if isinstance(self._loop, PersonLoop):
                self._prepare(self._loop, frame)
            stamp = round(1e9 * seconds)
            frames = self._recent.add(frame.copy(), stamp)  # a camera may reuse its buffer
            self._decision = self._loop.step(frames, stamp, held=not moving)
        return self._decision

    def _person_loop(self, given: str) -> PersonLoop:
        if not isinstance(self._loop, PersonLoop):
            raise TandemError(f"only the policy person takes {given}")
        return self._loop

    def _prepare(self, loop: PersonLoop, frame: np.ndarray) -> None:
        loop.calibrate(self.framer.lens(frame.shape))
        selection = self._selection
        self._selection = None
        if selection:
            loop.select(selection)


def _check_time(seconds: object, what: str) -> None:
    if not (isinstance(seconds, int | float | np.number) and math.isfinite(seconds)):
        raise TandemError(f"seconds is {seconds!r}; give the time that the {what} was taken")
