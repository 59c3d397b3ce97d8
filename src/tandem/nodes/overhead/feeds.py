"""Publishing the overhead camera's images, and the poses that each of them shows."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Transform, Vector3
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, MultiDOFJointState

from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import SECOND, pose_of, to_header, to_pose
from tandem.nodes.topics import RELIABLE
from tandem.vision.calibration import Calibration
from tandem.worlds.disturbance import Disturbance, Disturber

IMAGES, CAMERA_INFO = "/overhead/image_raw", "/overhead/camera_info"
POSES = "/overhead/poses"
"""One message for every frame, with all that it shows. So it also tells who was not seen."""
FRAME = "overhead_optical"


class OverheadFeed:
    def __init__(
        self, node: Node, lens: Calibration | None, take: Callable[[], np.ndarray]
    ) -> None:
        self._take = take
        self._info = to_camera_info(lens) if lens else CameraInfo()  # zeros mean uncalibrated
        self._infos = node.create_publisher(CameraInfo, CAMERA_INFO, RELIABLE)
        self.images = node.create_publisher(Image, IMAGES, RELIABLE)

    def publish(self, stamp: int) -> None:
        self._info.header = header = to_header(stamp, FRAME)
        self._infos.publish(self._info)
        self.images.publish(to_image(header, self._take()))


class PoseFeed:
    def __init__(
        self, node: Node, names: Iterable[str], disturbance: Disturbance, seed: int
    ) -> None:
        self._disturber = Disturber(disturbance, seed)
        self._each = {n: node.create_publisher(PoseStamped, f"/{n}/pose", RELIABLE) for n in names}
        self.frames = node.create_publisher(MultiDOFJointState, POSES, RELIABLE)
        self._stamp = 0
        self._poses: dict[str, np.ndarray] = {}

    def publish(
        self, stamp: int, look: Callable[[], Mapping[str, np.ndarray]], repeat: bool
    ) -> None:
        """`look` gives the frame's poses. With `repeat`, a frame that is shown again, as the first
        is in lockstep, gets the same answer and so leaves the rest of the run as it was.
        """
        if not (repeat and stamp == self._stamp):
            seen = {} if self._disturber.drops_frame() else look()
            self._stamp = stamp
            self._poses = self._disturber.disturb(seen, stamp / SECOND)
        frame = MultiDOFJointState(header=to_header(stamp, "map"), joint_names=list(self._poses))
        for name, values in self._poses.items():
            pose = to_pose(values)
            if self._each[name].get_subscription_count():
                self._each[name].publish(PoseStamped(header=frame.header, pose=pose))
            shift = Vector3(x=pose.position.x, y=pose.position.y)
            frame.transforms.append(Transform(translation=shift, rotation=pose.orientation))
        self.frames.publish(frame)


def poses_of(frame: MultiDOFJointState) -> dict[str, np.ndarray]:
    return {
        name: pose_of(
            Pose(position=Point(x=at.translation.x, y=at.translation.y), orientation=at.rotation)
        )
        for name, at in zip(frame.joint_names, frame.transforms, strict=False)
    }
