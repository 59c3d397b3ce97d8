"""A follower's frames: from its camera, or from the topic camera/stack."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from tandem.errors import TandemError
from tandem.follow.control.timing import Thinner
from tandem.follow.fit import Framer
from tandem.follow.follower import RecentFrames
from tandem.follow.people.policy import RawFramer
from tandem.follow.task.definition import Task
from tandem.nodes.base import WARN, Silence, TandemNode
from tandem.nodes.images import on_camera_info, to_image
from tandem.nodes.messages import SECOND, stamp_of
from tandem.nodes.topics import RELIABLE, on_large_images, sensor_qos
from tandem.scenarios.follow.parameters import CameraParameters
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.frames import STACK, grey
from tandem.vision.video.ros_cameras import DamagedImageError, calibration_of, grey_of, rgb_of

STACK_TOPIC = "camera/stack"
SMALL_IMAGE = 128_000
"""Pixels. At four bytes each they fill Fast DDS's shared memory, and best effort loses more."""

OnFrames = Callable[[Sequence[np.ndarray], int], None]
"""Takes the last four frames, oldest first, and the newest one's stamp."""


class CameraFrames:
    """Rectifies a camera's images, at the task's rate. It also publishes them as camera/stack."""

    def __init__(
        self,
        node: TandemNode,
        task: Task,
        given: CameraParameters,
        callback: OnFrames,
        colour: bool = False,
    ) -> None:
        self._node = node
        self._task = task
        self._lockstep = given.lockstep
        self._callback = callback
        self._colour = colour
        self._recent = RecentFrames(task)
        self._thinner = Thinner(task.period)
        self.framer: Framer | None = None
        self._uncalibrated: Image | CompressedImage | None = None
        """The latest image, while there is no calibration yet."""
        self._silence = Silence(task.frame_timeout)
        self._stacks = node.create_publisher(Image, STACK_TOPIC, RELIABLE)
        self._info_topic = node.resolve_topic_name("camera/camera_info")
        self._topic = node.resolve_topic_name("camera/image_raw" + "/compressed" * given.compressed)
        self._small_images = node.create_subscription(
            CompressedImage if given.compressed else Image,
            self._topic,
            self._on_image,
            sensor_qos(given.lockstep),
        )
        if given.calibration:
            self._calibrate(read_calibration(Path(given.calibration).expanduser()))
        else:
            on_camera_info(node, "camera/camera_info", self._on_info, given.lockstep)

    @property
    def missing(self) -> str:
        """What is wrong, if no frames have come for a while."""
        if self._uncalibrated and not self._silence.too_long:
            return f"frames come, but no CameraInfo on {self._info_topic}"
        return f"no frames on {self._topic}"

    def _on_info(self, info: CameraInfo) -> None:
        self._calibrate(calibration_of(info, self._info_topic))

    def _calibrate(self, lens: Calibration) -> None:
        kind = RawFramer if self._task.leader_robot.is_person else Framer
        self.framer = kind(self._task, lens, self._colour)
        large = lens.image_width * lens.image_height > SMALL_IMAGE and not self._lockstep
        if large and self._node.destroy_subscription(self._small_images):
            on_large_images(self._node, self._small_images.msg_type, self._topic, self._on_image)
        waiting = self._uncalibrated
        self._uncalibrated = None
        if waiting and not self._silence.too_long:
            self._on_image(waiting)

    def _on_image(self, image: Image | CompressedImage) -> None:
        self._silence.heard()
        if self.framer is None:
            self._uncalibrated = image
            return
        stamp = stamp_of(image.header)
        if not self._thinner.takes(stamp / SECOND):
            return
        try:
            frame = self.framer(rgb_of(image) if self._colour else grey_of(image))
        except DamagedImageError as error:
            self._node.report(WARN, f"skipped a frame on {self._topic}: {error}")
            return
        except TandemError as error:
            raise TandemError(f"{self._topic}: {error}") from error
        frames = self._recent.add(frame, stamp)
        self._callback(frames, stamp)
        if self._stacks.get_subscription_count() and not isinstance(self.framer, RawFramer):
            rows = np.vstack(frames)
            self._stacks.publish(to_image(image.header, rows if rows.ndim == 2 else grey(rows)))


class StackFrames:
    """Takes the grey frames that a preprocess node publishes."""

    def __init__(self, node: TandemNode, task: Task, lockstep: bool, callback: OnFrames) -> None:
        self._camera = task.camera
        self._callback = callback
        stacks = node.create_subscription(Image, STACK_TOPIC, self._on_image, sensor_qos(lockstep))
        self._topic = stacks.topic_name
        images = node.resolve_topic_name("camera/image_raw")
        self.missing = f"no frames from {images} on {self._topic}"

    def _on_image(self, image: Image) -> None:
        camera = self._camera
        rows = np.frombuffer(image.data, np.uint8).reshape(-1, image.step or 1)
        if rows.shape != (STACK * camera.height, camera.width):
            raise TandemError(
                f"{self._topic} has {rows.shape[1]}x{len(rows) // STACK} frames but the policy "
                f"takes {camera.width}x{camera.height}; give the preprocess node the same policy"
            )
        self._callback(np.split(rows, STACK), stamp_of(image.header))
