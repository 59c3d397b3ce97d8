"""Whether a policy fits the camera that it is given, and if not, how to train one that does."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np

from tandem import settings
from tandem.errors import TandemError
from tandem.follow import policy_file
from tandem.follow.control.timing import PERIOD_TOLERANCE
from tandem.follow.standard import CAMERAS, check_view, task_for
from tandem.follow.task.definition import Formation, Task
from tandem.robots.robot_file import NAMES, shipped
from tandem.robots.robot_type import RobotType
from tandem.vision.calibration import Calibration
from tandem.vision.frames import NarrowCameraError, Rectifier, grey


def training_command(task: Task, *options: str, camera: str | None = None) -> str:
    """The command that trains for `task`'s formation with a named camera and further `options`."""
    robot = task.robot
    leader = task.leader_robot
    words = ["tandem", "follow", "train", "--out", "runs/mine"]
    if robot != shipped("epuck"):
        words += ["--robot", _named(robot)]
        known = task_for(robot=robot).camera.fov_deg == task.camera.fov_deg
        words += ["--camera", "top"] * (task.camera.view == "top")
    else:
        names = [name for name, preset in CAMERAS.items() if preset.camera == task.camera]
        words += ["--camera", camera or (names[0] if names else task.camera.view)]
        known = bool(names)
    if leader.name != robot.name:
        words += ["--leader", _named(leader)]
    if not (known or camera or "--calibration" in options):
        options = (*options, "--calibration", "CAMERA.yaml")
    formation = task.formation
    if formation.gap != task_for(robot=robot, leader=leader).formation.gap:
        words += ["--gap", f"{formation.gap:g}"]
    if formation.angle_deg:
        words += ["--angle", f"{formation.angle_deg:g}"]
    return shlex.join([*words, *options])


def _named(robot: RobotType) -> str:
    return (
        robot.name if robot.name in NAMES and robot == shipped(robot.name) else f"{robot.name}.yaml"
    )


def rectifier_for(task: Task, calibration: Calibration) -> Rectifier:
    """What turns a real camera's images into those of the task's camera."""
    try:
        return Rectifier(calibration, task.camera)
    except NarrowCameraError as error:
        command = training_command(task, "--calibration", "CAMERA.yaml")
        raise TandemError(f"{error}; train one for this camera with `{command}`") from error


def on_robots(
    task: Task,
    policy: str,
    robot: RobotType | None = None,
    leader: RobotType | None = None,
    camera: str | None = None,
    calibrated: bool = False,
) -> Task:
    """The task of `policy` on other robots, or with a named camera, if it fits them.

    A `calibrated` robot's camera is judged by its calibration instead.
    """
    twin = robot if task.robot.name == task.leader_robot.name else None
    robot = robot or task.robot
    leader = leader or twin or task.leader_robot
    faults = []
    for role, own, given in ("follower", task.robot, robot), ("leader", task.leader_robot, leader):
        if not own.looks_like(given):
            faults.append(f"its {role} is {own.name} ({own.size}), not {given.name} ({given.size})")
    if task.robot.sideways > robot.sideways or abs(task.robot.delay - robot.delay) > task.period:
        faults.append(f"{robot.name} does not move as {task.robot.name} does")
    if robot.max_speed < task.max_speed:
        faults.append(
            f"it drives at {task.max_speed:g} m/s, and {robot.name} at {robot.max_speed:g}"
        )
    changes: dict[str, Any] = {"robot": robot, "leader_robot": leader}
    # A simulator gives a plain e-puck whichever camera its policy needs.
    other = robot.camera not in (None, task.robot.camera, shipped("epuck").camera)
    wanted = task_for(camera or "front", robot, leader)
    if (camera or other) and not (faults or calibrated):
        faults += _camera_faults(task, wanted)
        changes |= {key: getattr(wanted, key) for key in ("camera", "period", "delay_steps")}
    if faults:
        if robot.looks_like(task.robot):
            wanted = wanted.model_copy(update={"formation": task.formation})
        what = f"the camera '{camera}'" if camera else "these robots"
        raise TandemError(
            f"the policy {policy} does not fit {what}: {'; '.join(faults)}; train one that does "
            f"with `{training_command(wanted, camera=camera)}`"
        )
    return task.model_copy(update=changes)


def _camera_faults(task: Task, wanted: Task) -> Iterator[str]:
    own, theirs = task.camera, wanted.camera
    try:
        Rectifier(Calibration.of(theirs), own)
        fits = theirs.view == own.view and abs(theirs.pitch_deg - own.pitch_deg) <= 3
    except NarrowCameraError:
        fits = False
    mounts = np.array(
        [[one.mount_ahead, one.mount_left, one.mount_height] for one in (own, theirs)]
    )
    if not (fits and np.ptp(mounts, axis=0).max() <= task.formation.gap / 150):
        yield f"its camera is '{own}' and the robot's '{theirs}'"
    if abs(wanted.period / task.period - 1) > PERIOD_TOLERANCE:
        yield f"its step is {1000 * task.period:g} ms and the robot's {1000 * wanted.period:g} ms"


def posted(
    task: Task,
    source: object,
    gap: float | None = None,
    angle_deg: float | None = None,
    camera_yaw_deg: float | None = None,
) -> Task:
    """With the leader in another place. The camera stays as it is mounted, unless that is given."""
    if (gap, angle_deg, camera_yaw_deg) == (None, None, None):
        return task
    place = {"gap": gap, "angle_deg": angle_deg}
    changes = task.formation.model_dump() | {k: v for k, v in place.items() if v is not None}
    formation = task.formation.towards(settings.parse(Formation, changes, source).goal)
    yaw = task.mounted.yaw_deg if camera_yaw_deg is None else camera_yaw_deg
    camera = task.camera.model_dump() | {"yaw_deg": yaw}
    moved = settings.parse(Task, dict(task) | {"formation": formation, "camera": camera}, source)
    try:
        check_view(moved)
    except TandemError as error:
        raise TandemError(f"{source}: {error}") from error
    return moved


def shipped_for(robot: RobotType, leader: RobotType | None, camera: str | None = None) -> str:
    """The name of the shipped policy for these robots."""
    name = camera or ("front" if robot.name == "epuck" else robot.name)
    if name not in policy_file.shipped() or not (leader or robot).looks_like(robot):
        command = training_command(task_for(camera or "front", robot, leader))
        raise TandemError(
            f"no policy is shipped for {robot.name} behind {(leader or robot).name}; train one "
            f"with `{command}`, and give that"
        )
    return name


def world_fault(policy: str, world: str) -> str | None:
    """What to tell a user, if the policy cannot see in that world or on that backend."""
    header = policy_file.read_header(policy)
    if header.only_world in (None, world):
        return None
    return (
        f"the policy {policy} has seen only the {header.only_world} world's plain scene, and will "
        f"not find its leader in '{world}'; choose {header.only_world}, or train one that works "
        f"anywhere with `{training_command(header.task)}`"
    )


def rate_fault(task: Task, interval: float) -> str:
    """What to tell a user whose frames come `interval` seconds apart."""
    if interval <= 0:
        return "the frames' stamps do not advance; stamp each with the time it was taken"
    if task.leader_robot.is_person:
        advice = "give the camera's true `rate` in the robot file"
    else:
        command = training_command(task, "--frame-rate", f"{1 / interval:.3g}")
        advice = f"train one for this rate with `{command}`"
    return (
        f"frames come every {1000 * interval:.0f} ms but the policy's step is "
        f"{1000 * task.period:g} ms; {advice}"
    )


def check_image(image: np.ndarray) -> None:
    array = isinstance(image, np.ndarray)
    shaped = array and image.ndim in (2, 3) and image.shape[2:] in ((), (3,)) and image.size
    if not (shaped and image.dtype == np.uint8):
        found = f"{image.dtype} of shape {image.shape}" if array else type(image).__name__
        raise TandemError(f"the image is {found}; give a uint8 array, grey (H, W) or RGB (H, W, 3)")


class Framer:
    """Turns a user's images into the task's frames. With no `lens`, they are its camera's."""

    def __init__(self, task: Task, lens: Calibration | None, colour: bool = False) -> None:
        self._colour = colour
        self._task = task
        self._lens = lens
        self.camera = task.camera
        self._rectifiers: dict[tuple[int, ...], Rectifier] = {}

    def through(self, lens: Calibration | None) -> "Framer":
        """The same for another camera."""
        return self if lens == self._lens else type(self)(self._task, lens, self._colour)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        check_image(image)
        if (shape := image.shape[:2]) not in self._rectifiers:
            self._rectifiers = {shape: rectifier_for(self._task, self.lens(shape))}
        return self._rectifiers[shape](image if image.ndim == 2 or self._colour else grey(image))

    def lens(self, shape: tuple[int, ...]) -> Calibration:
        """The calibration of images with so many rows and columns."""
        height, width = shape[:2]
        camera = self.camera
        if not self._lens and abs(width / height * camera.height / camera.width - 1) > 0.01:
            raise TandemError(
                f"the image is {width}x{height} but the policy's camera is {camera.width}x"
                f"{camera.height}, another shape; give the images' calibration (--calibration), "
                f"or choose a policy for their camera"
            )
        return (self._lens or Calibration.of(camera)).resized(width, height)
