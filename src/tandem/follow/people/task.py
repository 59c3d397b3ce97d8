"""The task of following a person, for any robot type, and whether its camera is up to that."""

import logging
import math

import numpy as np

from tandem import settings
from tandem.errors import TandemError
from tandem.follow.standard import ideal_lens
from tandem.follow.task.course import Pace
from tandem.follow.task.definition import Formation, Task
from tandem.robots.person import PERSON, WALKING_SPEED
from tandem.robots.robot_type import RobotCamera, RobotType
from tandem.safety.obstacles import PERSON_STANDOFF, stopping_distance
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera

USUAL_ROBOT = "companion"
LONGEST_PERIOD = 0.1
TOP_SPEED = 1.6
"""m/s. It is enough to catch up with a walker."""
LEAST_GAP, GREATEST_USUAL_GAP = 1.5, 4.0
TRAILING_FOOT = 0.55
"""Metres behind a walker's middle that the guard must find clear, with some to spare."""
LEAST_SEEN, WELL_SEEN = 0.85, 1.0
"""Metres of a person's height in the image. The detector finds people from the waist down, but
seldom from the knees down."""
LEAST_PIXELS = 40
GOOD_MOUNT = 1.0
"""Metres above the floor."""


def person_task(
    robot: RobotType,
    gap: float | None = None,
    angle_deg: float | None = None,
    camera_yaw_deg: float | None = None,
) -> Task:
    """By default the gap is the least at which the robot can stop in time, and sees enough."""
    own = robot.camera or RobotCamera()
    fov = Calibration.pinhole(own.width, own.height, _focal_length(own)).fov_deg()
    camera = Camera(
        **ideal_lens(fov, own.width),
        mount_ahead=robot.size.length / 2 if own.ahead is None else own.ahead,
        mount_left=own.left,
        mount_height=own.up or max(round(0.6 * robot.size.height, 4), 0.005),
        pitch_deg=own.pitch_deg,
    )
    speed = min(robot.max_speed, TOP_SPEED)
    pace = min(0.7 * speed, 1.0)
    if gap is None:
        room = stopping_distance(robot, pace) + PERSON_STANDOFF + robot.outer_radius + TRAILING_FOOT
        least = max(math.ceil(10 * room) / 10, LEAST_GAP)
        gap = _gap_that_shows(camera, camera.vertical_fov_deg, least, GREATEST_USUAL_GAP) or least
    source = f"{robot.name} behind a person"
    formation = settings.parse(Formation, {"gap": gap, "angle_deg": angle_deg or 0}, source)
    period = max(math.floor(LONGEST_PERIOD * own.rate + 0.01), 1) / own.rate
    given = {
        "robot": robot.model_copy(update={"near_people": True}),
        "leader_robot": PERSON,
        "formation": formation.model_copy(
            update={"max_gap_error": round(0.4 * gap, 6), "max_bearing_error_deg": 30.0}
        ),
        "camera": camera.model_dump() | {"yaw_deg": camera_yaw_deg},
        "period": round(period, 6),
        "delay_steps": 1 if own.delay is None else min(round(own.delay / period), 2),
        "max_speed": speed,
        "max_turn_rate": min(max(1.2 * speed / gap, 0.4), robot.max_turn_rate),
        "motor_lag": robot.motor_lag,
        "leader": Pace(speed=round(pace, 3), factors=(1, 1)),
    }
    task = settings.parse(Task, given, source)
    course = task.course.model_copy(update={"scale": round(gap / Task().formation.gap, 3)})
    return task.model_copy(update={"course": course})


def check_view(task: Task, lens: Calibration | None = None) -> None:
    """Refuse a camera that cannot see enough of a person at the gap, by its `lens` if known."""
    camera = task.camera
    gap = task.formation.gap
    own = task.robot.camera or RobotCamera()
    fov = lens.fov_deg()[1] if lens else camera.vertical_fov_deg
    fault = (
        f"the camera of {task.robot.name} ({camera.mount_height:g} m up, pitch_deg "
        f"{camera.pitch_deg:g}, {fov:.0f} degrees from top to bottom) cannot see a person "
        f"{gap:g} m away"
    )
    if (seen := _height_seen(camera, fov, gap)) < LEAST_SEEN:
        mends = _better_mounts(camera, fov, gap)
        if further := _gap_that_shows(camera, fov, gap, 10.0):
            mends.append(f"use a gap of {further:g} m")
        raise TandemError(
            f"{fault}: it shows {seen:.2f} m of their height, and the detector needs "
            f"{LEAST_SEEN:g}; {', or '.join(mends) or 'use a wider lens'}"
        )
    focal_length = lens.matrix[1, 1] if lens else _focal_length(own)
    if (pixels := focal_length * seen / (gap - camera.mount_ahead)) < LEAST_PIXELS:
        raise TandemError(
            f"{fault}: they would be {pixels:.0f} pixels tall, and the detector needs "
            f"{LEAST_PIXELS}; use a smaller gap, or more pixels"
        )


def warn_if_slow(robot: RobotType) -> None:
    if robot.max_speed < WALKING_SPEED:
        logging.getLogger(__name__).warning(
            "%s drives at %g m/s at most, which is slower than walking (%g m/s); whoever leads it "
            "must go slowly, or wait for it",
            robot.name,
            robot.max_speed,
            WALKING_SPEED,
        )


def _focal_length(camera: RobotCamera) -> float:
    return camera.width / 2 / math.tan(math.radians(min(camera.fov_deg, 150)) / 2)


def _height_seen(camera: Camera, fov_deg: float, gap: float) -> float:
    """Metres. `fov_deg` is from the image's top to its bottom."""
    edges = np.radians((np.array([-0.5, 0.5]) * fov_deg - camera.pitch_deg).clip(-89, 89))
    heights = camera.mount_height + max(gap - camera.mount_ahead, 0) * np.tan(edges)
    return float(np.ptp(heights.clip(0, PERSON.size.height)))


def _gap_that_shows(camera: Camera, fov_deg: float, least: float, most: float) -> float | None:
    gaps = np.arange(least, most + 0.01, 0.1).round(2).tolist()
    return next((gap for gap in gaps if _height_seen(camera, fov_deg, gap) >= WELL_SEEN), None)


def _better_mounts(camera: Camera, fov_deg: float, gap: float) -> list[str]:
    """The least tilt that would do, and a high, level mount if that would."""
    mends = []
    for pitch in sorted(range(-45, 61), key=lambda pitch: abs(pitch - camera.pitch_deg)):
        if _height_seen(camera.model_copy(update={"pitch_deg": pitch}), fov_deg, gap) >= WELL_SEEN:
            mends.append(
                f"tilt it {'up' if pitch < camera.pitch_deg else 'down'} to pitch_deg {pitch}"
            )
            break
    high = camera.model_copy(update={"mount_height": GOOD_MOUNT, "pitch_deg": 0})
    if _height_seen(high, fov_deg, gap) >= LEAST_SEEN:
        mends.append(f"mount it {GOOD_MOUNT:g} m up and level")
    return mends
