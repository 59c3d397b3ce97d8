"""The TF node: map -> ROBOT/odom -> ROBOT/base_link -> ROBOT/camera_optical and lidar."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Quaternion, Transform, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage

from tandem.follow.task.definition import Task
from tandem.follow.task.team import Post, Team
from tandem.nodes.base import TandemNode
from tandem.nodes.messages import frame_of, pose_of, stamp_of, to_header, to_pose
from tandem.nodes.topics import LATCHED, sensor_qos
from tandem.robots.motion import compose, relative
from tandem.settings import Settings


class TransformsParameters(Settings):
    robots: tuple[str, ...] = ("leader", "follower")
    """Their namespaces."""
    own_tf: tuple[str, ...] = ()
    """Robots whose own bring-up gives base_link its parent. A frame can have only one."""
    task: Task | None = None
    """A follow task, whose camera every robot but the first carries."""
    posts: tuple[Post, ...] = ()
    """Followers that have a task of their own."""


class TransformsNode(TandemNode[TransformsParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("transforms", TransformsParameters, **options)
        self._out = self.create_publisher(TFMessage, "/tf", 100)
        self._odometry: dict[str, np.ndarray] = {}
        qos = sensor_qos(lockstep=False)
        for name in self.settings.robots:
            on_odom = functools.partial(self._on_odom, name)
            on_pose = functools.partial(self._on_pose, name)
            self.create_subscription(Odometry, f"/{name}/odom", on_odom, qos)
            self.create_subscription(PoseStamped, f"/{name}/pose", on_pose, qos)
        if task := self.settings.task:
            team = Team(robots=self.settings.robots, task=task, posts=self.settings.posts)
            message = TFMessage(transforms=list(self._mounts(team)))
            self.create_publisher(TFMessage, "/tf_static", LATCHED).publish(message)

    def _mounts(self, team: Team) -> Iterator[TransformStamped]:
        for name, task in zip(team.robots[1:], team.tasks, strict=True):
            turn = Rotation.from_matrix(task.mounted.axes)
            yield _mount(name, "camera_optical", task.mounted.position, turn)
        for name, body in zip(team.robots, team.types, strict=True):
            if body.lidar and name not in self.settings.own_tf:
                position = np.array([body.lidar.ahead, body.lidar.left, body.lidar_height])
                turn = Rotation.from_euler("z", body.lidar.yaw_deg, degrees=True)
                yield _mount(name, "lidar", position, turn)

    def _on_odom(self, name: str, odometry: Odometry) -> None:
        self._odometry[name] = pose = pose_of(odometry.pose.pose)
        if name not in self.settings.own_tf:
            frames = frame_of(name, "odom"), frame_of(name, "base_link")
            self._publish(stamp_of(odometry.header), *frames, pose)

    def _on_pose(self, name: str, pose: PoseStamped) -> None:
        # A frame has one parent, so a pose in `map` moves the robot's odom frame.
        origin = relative(self._odometry.get(name, np.zeros(3)), np.zeros(3))
        odom = compose(pose_of(pose.pose), origin)
        self._publish(stamp_of(pose.header), "map", frame_of(name, "odom"), odom)

    def _publish(self, stamp: int, parent: str, child: str, pose: np.ndarray) -> None:
        shift = Vector3(x=float(pose[0]), y=float(pose[1]))
        transform = Transform(translation=shift, rotation=to_pose(pose).orientation)
        stamped = TransformStamped(
            header=to_header(stamp, parent), child_frame_id=child, transform=transform
        )
        self._out.publish(TFMessage(transforms=[stamped]))


def _mount(name: str, sensor: str, position: np.ndarray, turn: Rotation) -> TransformStamped:
    ahead, left, up = position
    x, y, z, w = turn.as_quat()
    return TransformStamped(
        header=to_header(0, frame_of(name, "base_link")),
        child_frame_id=frame_of(name, sensor),
        transform=Transform(
            translation=Vector3(x=ahead, y=left, z=up), rotation=Quaternion(x=x, y=y, z=z, w=w)
        ),
    )
