"""The preprocess node: a camera's images in, the policy's stacks of four grey frames out."""

from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from tandem.errors import TandemError
from tandem.follow import policy_file
from tandem.follow.control.timing import Thinner
from tandem.follow.fit import Framer
from tandem.follow.task.definition import Task
from tandem.nodes.base import ERROR, OK, WARN, Silence, TandemNode
from tandem.nodes.follow.stacks import StackSource
from tandem.nodes.images import on_camera_info
from tandem.nodes.messages import SECOND, stamp_of
from tandem.nodes.topics import on_large_images, sensor_qos
from tandem.settings import Settings
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.frames import FrameStack
from tandem.vision.video.ros_cameras import DamagedImageError, calibration_of, grey_of

SMALL_IMAGE = 128_000
"""Pixels. At four bytes each they fill Fast DDS's shared memory, and best effort loses more."""


class PreprocessParameters(Settings):
    policy: str = "front"
    """The policy whose camera to match: a file, a run folder or a shipped name."""
    task: Task | None = None
    """The task whose camera to match, where there is no policy yet."""
    calibration: str | None = None
    """A calibration file, in place of camera/camera_info."""
    compressed: bool = False
    """Take camera/image_raw/compressed."""
    lockstep: bool = False
    """A simulator waits for every answer."""


class PreprocessNode(TandemNode[PreprocessParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("preprocess", PreprocessParameters, **options)
        given = self.settings
        self._task = given.task or policy_file.read_header(given.policy).task
        self._stack, self._silence = FrameStack(1, self._task.camera), Silence(self._task.patience)
        self._first_info = Silence(self._task.patience)
        self._framer: Framer | None = None
        self._thinner = Thinner(self._task.period)
        self._early: Image | CompressedImage | None = None
        self._stamp: int | None = None
        self._stacks = StackSource(self)
        kind, suffix = (CompressedImage, "/compressed") if given.compressed else (Image, "")
        qos = sensor_qos(given.lockstep)
        self._info_topic = self.resolve_topic_name("camera/camera_info")
        self._topic = self.resolve_topic_name(f"camera/image_raw{suffix}")
        self._small_images = self.create_subscription(kind, self._topic, self._on_image, qos)
        if given.calibration:
            self._calibrate(read_calibration(Path(given.calibration).expanduser()))
        else:
            on_camera_info(self, "camera/camera_info", self._on_info, given.lockstep)
        if not given.lockstep:
            self.every(0.05, self._watch)

    def _on_info(self, info: CameraInfo) -> None:
        self._calibrate(calibration_of(info, self._info_topic))

    def _calibrate(self, lens: Calibration) -> None:
        self._framer = Framer(self._task, lens)
        large = lens.image_width * lens.image_height > SMALL_IMAGE and not self.settings.lockstep
        if large and self.destroy_subscription(self._small_images):
            on_large_images(self, self._small_images.msg_type, self._topic, self._on_image)
        early, self._early = self._early, None
        if early and not self._silence.too_long:
            self._on_image(early)

    def _on_image(self, image: Image | CompressedImage) -> None:
        self._silence.heard()
        if self._framer is None:
            self._early = image
            return
        if not self._thinner.takes(stamp_of(image.header) / SECOND):
            return
        try:
            frame = self._framer(grey_of(image))
        except DamagedImageError as error:
            self.report(WARN, f"skipped a frame on {self._topic}: {error}")
            return
        except TandemError as error:
            raise TandemError(f"{self._topic}: {error}") from error
        earlier, self._stamp = self._stamp, stamp_of(image.header)
        first = np.array([not self._task.continues(earlier, self._stamp)])
        stack = self._stack.push(frame[None], first)
        self._stacks.send(stack[0], image.header)
        self.report(OK, "receiving frames")

    def _watch(self) -> None:
        if self._silence.too_long:
            self.report(ERROR, f"no frames on {self._topic}")
        elif self._early and self._first_info.too_long:
            self.report(ERROR, f"frames come, but no CameraInfo on {self._info_topic}")
