"""The e-puck's driver: also its camera and floor sensors."""

from typing import Any

from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import UInt16MultiArray

from tandem.links.epuck.lens import Window
from tandem.links.link import Link, Reading
from tandem.nodes.drivers.base import DriverNode
from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import frame_of, to_header
from tandem.nodes.topics import RELIABLE
from tandem.scenarios.drivers import EpuckParameters


class EpuckNode(DriverNode[EpuckParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__(EpuckParameters, **options)
        if self.settings.camera and self.settings.calibration:
            self.settings.lens()  # a faulty file is told before the robot is touched
        self._info = CameraInfo()
        self._floor = self.create_publisher(UInt16MultiArray, "floor", RELIABLE)
        if self.settings.camera:
            self._images = self.create_publisher(Image, "camera/image_raw", RELIABLE)
            self._infos = self.create_publisher(CameraInfo, "camera/camera_info", RELIABLE)
        self.begin()

    def connect(self) -> Link:
        return self.settings.connect(lambda: self._images.get_subscription_count() > 0)

    def sensed(self, reading: Reading, stamp: int) -> None:
        if reading.floor:
            self._floor.publish(UInt16MultiArray(data=reading.floor))
        if reading.image is None or not self.settings.camera:
            return
        pixels = self.settings.upright(reading.image)
        if pixels.shape[:2] != (self._info.height, self._info.width):
            self._info = self._describe(reading.window, *pixels.shape[1::-1])
        self._info.header = header = to_header(stamp, frame_of(self.robot, "camera_optical"))
        self._infos.publish(self._info)
        self._images.publish(to_image(header, pixels))

    def _describe(self, window: Window | None, width: int, height: int) -> CameraInfo:
        if not self.settings.calibration:
            return CameraInfo(width=width, height=height)  # a zero matrix means uncalibrated
        return to_camera_info(self.settings.lens(window).resized(width, height))
