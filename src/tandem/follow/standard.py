"""The standard task for any two robots. What their files do not give scales from the e-puck's."""

import math
from typing import Any

import numpy as np

from tandem.errors import TandemError, suggest
from tandem.follow.networks.sight import GREY
from tandem.follow.task.definition import Task
from tandem.robots.appearance.looks import look_of
from tandem.robots.robot_file import shipped
from tandem.robots.robot_type import RobotCamera, RobotType
from tandem.vision.camera import Camera

CAMERA_NAMES = ("front", "top", "epuck2")
USUAL_WIDTH, WIDEST_FOV = 160, 90.0
"""Larger images are scaled down to this: they cost time, and the error hardly falls."""
WIDEST_HALVED = 264
"""Sight searches an image of twice its finding focal length at half the size, and measures in the
whole. That is quicker and finer than the usual width, for a lens that is not too wide."""
WELL_SEEN, JUST_SEEN = 0.99, 0.45
"""Shares of the leader's height that are in the image."""
GOOD_RADIUS, LEAST_RADIUS = 15, 6
"""Pixels from the leader's middle to its rim."""
TOP_CAMERA_HEIGHT = 0.55
"""Metres above an e-puck's floor. It grows with the gap."""
CATCH_UP = 1.25
"""Outside the paper's recipe the follower is this much faster, so that it catches up."""


def task_for(
    camera: str = "front",
    robot: RobotType | None = None,
    leader: RobotType | None = None,
    gap: float | None = None,
    brisk: bool = False,
) -> Task:
    """`front` is the robot's own camera. The leader is its twin unless given."""
    if (camera := camera.lower()) not in CAMERA_NAMES:
        raise TandemError(f"there is no camera '{camera}'; {suggest(camera, CAMERA_NAMES)}")
    epucks = Task()
    robot = robot or epucks.robot
    leader = leader or robot
    own = shipped("epuck2").camera if camera == "epuck2" else robot.camera
    if camera == "epuck2" and robot.driver != "epuck":
        raise TandemError(f"camera epuck2 is an e-puck's; leave it out, for that of {robot.name}")
    own = own or RobotCamera()
    usual_gap = (
        epucks.formation.gap * (robot.outer_radius + leader.outer_radius) / epucks.contact_gap
    )
    if camera == "top":
        scale = (gap if gap and robot.look != "epuck" else usual_gap) / epucks.formation.gap
        height = min(round(TOP_CAMERA_HEIGHT * scale, 3), 3)
        lens = Camera(view="top", mount_ahead=0, mount_height=height)
        usual_gap = _rounded(usual_gap)
    else:
        lens = _front(robot, own, _usual_width(own))
        further = (usual_gap * 1.03**step for step in range(60))
        seen_whole = (one for one in further if share_seen(lens, leader, one) >= WELL_SEEN)
        usual_gap = _rounded(next(seen_whole, usual_gap))
        if (radius := _radius_seen(lens, leader, gap or usual_gap)) < GOOD_RADIUS:
            wider = 16 * math.ceil(lens.width * GOOD_RADIUS / radius / 16)
            lens = _front(robot, own, min(wider, 320))

    faster = min(robot.max_speed, leader.max_speed) / epucks.robot.max_speed
    speed = epucks.max_speed * faster
    # It covers a twentieth of the gap in a step at most, and takes every so many frames.
    longest = min(max(usual_gap / speed / CATCH_UP / 20, 0.05), 0.1)
    period = max(math.floor(longest * own.rate + 0.01), 1) / own.rate
    task = epucks.model_copy(
        update={
            "robot": robot,
            "leader_robot": leader,
            "camera": lens,
            "period": round(period, 6),
            "delay_steps": 1 if own.delay is None else min(round(own.delay / period), 2),
            "max_speed": round(speed * (CATCH_UP if brisk else 1), 4),
            "max_turn_rate": epucks.max_turn_rate * faster,
            "motor_lag": robot.motor_lag,
            "leader": epucks.leader.model_copy(
                update={"speed": round(epucks.leader.speed * faster, 4)}
            ),
        }
    )
    return task.at_gap(gap or round(usual_gap, 2))


def _rounded(gap: float) -> float:
    step = 0.05 if gap > 0.3 else 0.01
    return round(gap / step) * step


def _usual_width(camera: RobotCamera) -> int:
    half_view = math.tan(math.radians(min(camera.fov_deg, WIDEST_FOV) / 2))
    halved = 8 * math.ceil(GREY.finding_focal_length * half_view / 2)
    return halved if USUAL_WIDTH < halved <= min(WIDEST_HALVED, camera.width) else USUAL_WIDTH


def share_seen(camera: Camera, leader: RobotType, gap: float) -> float:
    """Of the height of a leader that is straight ahead."""
    half = math.radians(camera.vertical_fov_deg) / 2
    pitch = math.radians(camera.pitch_deg)
    top, bottom = _dips(camera, leader, gap) - pitch
    return max(min(bottom, half) - max(top, -half), 0) / (bottom - top)


def check_view(task: Task) -> None:
    """Refuse a front camera that cannot make out the leader in its place."""
    camera = task.camera
    leader = task.leader_robot
    gap = task.formation.gap
    if camera.view != "front" or leader.is_person:  # people/task.py has a check of its own
        return
    fault = f"the camera of {task.robot.name} ({camera}) cannot see {leader.name} {gap:g} m away"
    if (share := share_seen(camera, leader, gap)) < JUST_SEEN:
        pitch = round(math.degrees(_dips(camera, leader, gap).mean()))
        mends = [f"set its pitch_deg to {pitch}"] * (-45 <= pitch <= 60)
        gaps = (round(gap * 1.05**step, 2) for step in range(60))
        further = next((g for g in gaps if share_seen(camera, leader, g) >= WELL_SEEN), None)
        if further and _radius_seen(camera, leader, further) >= LEAST_RADIUS:
            mends.append(f"use a gap of {further:g} m")
        mends.append(f"mount it about {0.6 * leader.size.height:.2g} m up and level")
        raise TandemError(f"{fault}: {share:.0%} of its height is in view; {', or '.join(mends)}")
    if (radius := _radius_seen(camera, leader, gap)) < LEAST_RADIUS:
        nearer = camera.mount_ahead + (gap - camera.mount_ahead) * radius / LEAST_RADIUS
        raise TandemError(
            f"{fault}: it would be {2 * radius:.0f} pixels across, and sight needs "
            f"{2 * LEAST_RADIUS}; use a gap under {nearer:.2g} m, or more pixels"
        )


def ideal_lens(fov_deg: tuple[float, float], width: int) -> dict[str, Any]:
    """A real camera's view across and down, as far as it is of use, at `width` pixels."""
    across, down = (min(angle, WIDEST_FOV) for angle in fov_deg)
    shape = math.tan(math.radians(down / 2)) / math.tan(math.radians(across / 2))
    width = min(max(width, math.ceil(48 / shape)), math.floor(320 / shape), 320)
    return {"width": width, "height": round(width * shape), "fov_deg": round(across, 2)}


def _front(robot: RobotType, own: RobotCamera, width: int) -> Camera:
    across = min(own.fov_deg, WIDEST_FOV)
    down = 2 * math.degrees(math.atan(math.tan(math.radians(across / 2)) * own.height / own.width))
    return Camera(
        **ideal_lens((across, down), min(own.width, width)),
        mount_ahead=robot.size.length / 2 if own.ahead is None else own.ahead,
        mount_left=own.left,
        mount_height=own.up or max(round(0.6 * robot.size.height, 4), 0.005),
        pitch_deg=own.pitch_deg,
    )


def _dips(camera: Camera, leader: RobotType, gap: float) -> np.ndarray:
    """Radians below the level, of the leader's top and of its foot."""
    drops = camera.mount_height - np.array([leader.size.height, 0])
    return np.arctan2(drops, max(gap - camera.mount_ahead, 1e-3))


def _radius_seen(camera: Camera, leader: RobotType, gap: float) -> float:
    return camera.focal_length * look_of(leader).radius / max(gap - camera.mount_ahead, 1e-3)


CAMERAS = {name: task_for(name) for name in CAMERA_NAMES}
"""The e-puck's task with each of its cameras."""
