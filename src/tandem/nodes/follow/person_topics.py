"""What the policy node adds for a person: choosing them, depth images, and showing who is who."""

from collections.abc import Sequence

import numpy as np
from sensor_msgs.msg import Image, RegionOfInterest

from tandem.errors import TandemError
from tandem.follow.control.states import Decision
from tandem.follow.people.drawing import who_is_who
from tandem.follow.people.loop import PersonLoop
from tandem.follow.people.task import check_view
from tandem.follow.perception.detector import Box
from tandem.follow.task.definition import Task
from tandem.follow.task.team import Change
from tandem.nodes.base import TandemNode
from tandem.nodes.images import to_image
from tandem.nodes.messages import SECOND, frame_of, stamp_of, to_header
from tandem.nodes.topics import RELIABLE, on_large_images
from tandem.vision.calibration import Calibration

CHOOSING_SECONDS = 30.0
"""After the release. Whoever stops in front of it later has not asked to be followed."""
SHOWN_WIDTH = 420
DEPTH_ENCODINGS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}
"""Each one's type, and the metres in its unit."""


class PersonTopics:
    def __init__(self, node: TandemNode, loop: PersonLoop, depth: bool) -> None:
        self._node = node
        self._loop = loop
        self._lens: Calibration | None = None
        self._selection: Box | None = None
        self._held = False
        self._released_at: int | None = None
        self._images = node.create_publisher(Image, "person/image", RELIABLE)
        node.create_subscription(RegionOfInterest, "person/select", self._on_selection, RELIABLE)
        if depth:
            on_large_images(node, Image, "camera/depth", self._on_depth)

    def check_change(self, task: Task, change: Change) -> None:
        """`task` is as it would be after the change."""
        if change.follows:
            raise TandemError("follows is for robots; to follow someone else, use person/select")
        check_view(task, self._lens)

    def prepare(self, task: Task, lens: Calibration, stamp: int, held: bool) -> None:
        """Before each step. A stop ends the choice, so that the release begins a new one."""
        loop = self._loop
        if lens != self._lens:
            check_view(task, lens)
            loop.calibrate(lens)
            self._lens = lens
        if held and not self._held:
            loop.forget()
        self._held = held
        if held or self._released_at is None:
            self._released_at = stamp
        loop.choosing = not held and abs(stamp - self._released_at) < CHOOSING_SECONDS * SECOND
        if self._selection:
            try:
                loop.select(self._selection)
            except TandemError as error:
                self._node.get_logger().error(f"person/select: {error}")
            self._selection = None

    def show(self, frames: Sequence[np.ndarray], decision: Decision, stamp: int) -> None:
        if self._images.get_subscription_count():
            header = to_header(stamp, frame_of(self._node.get_namespace(), "camera_optical"))
            self._images.publish(to_image(header, who_is_who(frames[-1], decision, SHOWN_WIDTH)))

    def _on_selection(self, region: RegionOfInterest) -> None:
        self._selection = Box(region.x_offset, region.y_offset, region.width, region.height)

    def _on_depth(self, image: Image) -> None:
        if image.encoding not in DEPTH_ENCODINGS:
            raise TandemError(
                f"{self._node.resolve_topic_name('camera/depth')} has the encoding "
                f"'{image.encoding}'; give a depth image in 16UC1 or 32FC1"
            )
        kind, metres = DEPTH_ENCODINGS[image.encoding]
        dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
        if image.step < image.width * dtype.itemsize or len(image.data) < image.height * image.step:
            return  # it is damaged, and the box gives the gap instead
        shape = image.height, image.width
        values: np.ndarray = np.ndarray(shape, dtype, image.data, 0, (image.step, dtype.itemsize))
        if values.size:
            self._loop.add_depth(values * np.float32(metres), stamp_of(image.header) / SECOND)
