"""Robots and a simulator that are not Tandem's: PyBullet's own URDFs, in its own renderer.

python benchmarks/unseen.py [husky] [racecar]

Each is trained from a robot file, and follows its twin over `backend: external`. Commands act one
step late and change the speed no faster than a real drive's.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import rclpy  # from wheels, this restarts the interpreter, so it comes before any work

sys.path.append(str(Path(__file__).parents[1] / "test"))

import pybullet
import pybullet_data

from harness import errors, row, run_parts, table, tandem
from pictures import folder_of_samples
from real_driving import TopicCamera, external_follower
from tandem import settings
from tandem.follow.policy_file import read_header
from tandem.follow.task.leading import PathFollower
from tandem.robots.motion import advance, compose
from tandem.scenarios.domain import private_domain

DATA = Path(pybullet_data.getDataPath())
ROOMS, STEPS, SECONDS_TO_TOP_SPEED = 4, 300, 0.4


class Room:
    """PyBullet's chequered floor, walls of photographs, some of its furniture, and the leader."""

    def __init__(self, task, pictures, rng):
        pybullet.resetSimulation()
        self._task, reach = task, task.course.path.reach + 2 * task.formation.gap
        pybullet.loadURDF(str(DATA / "plane.urdf"), globalScaling=max(reach / 10, 1))
        for angle in np.arange(12) * np.pi / 6:
            at = reach * np.cos(angle), reach * np.sin(angle)
            turn = pybullet.getQuaternionFromEuler((0, 0, angle))
            side = reach / 1.8
            centre = (*np.multiply(at, 1 + side / reach / 2), 0.2 * side)
            wall = pybullet.loadURDF(str(DATA / "cube.urdf"), centre, turn, globalScaling=side)
            picture = pybullet.loadTexture(str(rng.choice(pictures)))
            pybullet.changeVisualShape(wall, -1, textureUniqueId=picture)
            thing = DATA / rng.choice(["table/table.urdf", "cube.urdf", "soccerball.urdf"])
            size = task.leader_robot.size.height * rng.uniform(0.5, 1.5)
            pybullet.loadURDF(
                str(thing), (*np.multiply(at, 0.93), size / 2), turn, globalScaling=size
            )
        self._leader = pybullet.loadURDF(str(self._model))
        links = range(-1, pybullet.getNumJoints(self._leader))
        self._centre = pybullet.getBasePositionAndOrientation(self._leader)[0]
        self._lift = -min(pybullet.getAABB(self._leader, link)[0][2] for link in links)
        self._light = (*rng.normal(0, 1, 2), 2)

    @property
    def _model(self):
        return MODELS[self._task.leader_robot.name]

    def picture(self, leader, follower):
        camera, (x, y, up) = self._task.camera, self._centre
        at = (*compose(leader, np.array([x, y, 0]))[:2], up + self._lift)
        turn = pybullet.getQuaternionFromEuler((0, 0, leader[2]))
        pybullet.resetBasePositionAndOrientation(self._leader, at, turn)
        eye = np.append(
            compose(follower, np.array([camera.mount_ahead, 0, 0]))[:2], camera.mount_height
        )
        ahead = np.cos(follower[2]), np.sin(follower[2]), -np.tan(np.radians(camera.pitch_deg))
        view = pybullet.computeViewMatrix(eye, eye + ahead, (0, 0, 1))
        lens = pybullet.computeProjectionMatrixFOV(
            camera.vertical_fov_deg, camera.width / camera.height, 0.05, 100
        )
        pixels = pybullet.getCameraImage(
            camera.width,
            camera.height,
            view,
            lens,
            self._light,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
        )[2]
        return np.reshape(pixels, (camera.height, camera.width, 4))[..., :3].astype(np.uint8)


def drive(task, room, camera, rng):
    """The errors at each step. A follower that is lost is not put back."""
    leader = PathFollower(task.leader_robot, task.course, task.leader, rng)
    start = task.course.path.pose_at(rng.uniform(0, task.course.path.length))
    poses, velocities, late = (
        np.array([start, task.formation.place(start)]),
        np.zeros((2, 2)),
        (0, 0),
    )
    most = (
        np.array([task.robot.max_speed, task.robot.max_turn_rate])
        * task.period
        / SECONDS_TO_TOP_SPEED
    )
    camera.pause()
    for step in range(STEPS):
        wanted = [leader.command(poses[0], step * task.period)[::2], late]
        late = camera.answer(room.picture(*poses))
        velocities += (wanted - velocities).clip(-most, most)
        poses = advance(poses, velocities, velocities, task.period, 1)[0]
        yield task.formation.errors(*poses)


def trial(name, **keys):
    table("Robot", "Gap (m)", "Training (s)", "Gap error (%)", "Bearing (degrees)", "Steps lost")
    with tempfile.TemporaryDirectory() as out, folder_of_samples() as photos:
        file = Path(out, f"{name}.yaml")
        settings.write_yaml(file, {"drive": "differential", "model": str(MODELS[name]), **keys})
        seconds = tandem("follow", "train", "--robot", file, "--out", out)["wall_seconds"]
        task, rng, found = read_header(out).task, np.random.default_rng(0), []
        with external_follower(out):
            camera = TopicCamera(node, lambda: executor.spin_once(timeout_sec=0.01), task)
            for _ in range(ROOMS):
                found += drive(
                    task,
                    Room(
                        task,
                        [p for p in sorted(Path(photos).iterdir()) if "chess" not in p.name],
                        rng,
                    ),
                    camera,
                    rng,
                )
    gap, *rest = errors(task.formation.score(np.array(found)))
    row(name, task.formation.gap, round(seconds), gap / 10 / task.formation.gap, *rest)


MODELS = {"husky": DATA / "husky/husky.urdf", "racecar": DATA / "racecar/racecar.urdf"}


def husky():
    size, camera = (
        {"length": 0.99, "width": 0.67, "height": 0.39},
        {"fov_deg": 69, "ahead": 0.45, "up": 0.45, "pitch_deg": 10},
    )
    trial("husky", size=size, max_speed=1.0, max_turn_rate=2.0, camera=camera)


def racecar():
    """Only its looks are a car's: here it turns on the spot."""
    trial(
        "racecar",
        size={"length": 0.5, "width": 0.29, "height": 0.18},
        max_speed=0.5,
        max_turn_rate=2.0,
    )


if __name__ == "__main__":
    os.environ["ROS_DOMAIN_ID"] = str(private_domain())
    pybullet.connect(pybullet.DIRECT)
    rclpy.init()
    node, executor = rclpy.create_node("camera"), rclpy.get_global_executor()
    executor.add_node(node)
    run_parts(husky, racecar)
    rclpy.shutdown()
