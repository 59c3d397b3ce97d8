"""TurtleBots 3 and 4 behind their makers' stock bring-ups: topics, QoS, idle publishers and limits.

`python -m emulators.turtlebots TYPE NAME FILE` runs one alone, as on a computer of its own, and
keeps its speed and its distance from the start in FILE.
"""

import math
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan

from emulators.robot import ZERO
from emulators.ros_robot import RosRobot
from tandem.nodes.messages import to_header

ROOM = 3.0
"""Metres from the origin to each of four walls."""


class TurtleBot(RosRobot):
    def __init__(self, name, pose=ZERO):
        self.discs = list
        """Gives (x, y, radius) for each round thing on the floor."""
        self.scanning = True
        super().__init__(name, pose)
        self._scans = self.node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
        self.node.create_timer(self.SCAN_PERIOD, self._scan)

    def _walls(self, eye, rays):
        return np.minimum(
            np.abs((ROOM * np.sign(rays.real) - eye.real) / rays.real),
            np.abs((ROOM * np.sign(rays.imag) - eye.imag) / rays.imag),
        )

    def _scan(self):
        if not self.scanning:
            return
        x, y, yaw = self.pose
        eye = complex(x, y) + self.LIDAR_AHEAD * np.exp(1j * yaw)
        rays = np.exp(1j * (yaw + self.LIDAR_YAW + self.FIRST_BEAM + np.radians(np.arange(360))))
        with np.errstate(divide="ignore", invalid="ignore"):
            ranges = self._walls(eye, rays)
            for disc_x, disc_y, radius in self.discs():
                centre = (complex(disc_x, disc_y) - eye) / rays
                hit = centre.real - np.sqrt(radius**2 - centre.imag**2)
                ranges = np.where(hit > 0, np.minimum(ranges, hit), ranges)
        scan = LaserScan(header=to_header(time.time_ns(), self.LIDAR_FRAME))
        scan.angle_min, scan.angle_increment = self.FIRST_BEAM, math.radians(1)
        scan.range_min, scan.range_max = self.RANGE
        scan.ranges = np.where(ranges < scan.range_max, ranges, self.NO_HIT).tolist()
        self._scans.publish(scan)

    def _camera_info(self, width, height, focal_length):
        info = CameraInfo(width=width, height=height, distortion_model="plumb_bob", d=[0.0] * 5)
        info.header = to_header(time.time_ns(), "camera")
        info.k = np.array([focal_length, 0, width / 2, 0, focal_length, height / 2, 0, 0, 1.0])
        return info


class TurtleBot3(TurtleBot):
    """It has no time-out. Its camera takes no namespace."""

    RADIUS, CAMERA = 0.09, (640, 480, 530.0)
    LIDAR_AHEAD, LIDAR_YAW, LIDAR_FRAME = -0.032, 0.0, "base_scan"
    SCAN_PERIOD, FIRST_BEAM, RANGE, NO_HIT = 0.2, 0.0, (0.12, 3.5), 0.0
    ODOMETRY_QOS = COMMAND_QOS = 10

    def start_camera(self):
        self._images = self.node.create_publisher(
            CompressedImage, "/camera/image_raw/compressed", 1
        )
        self._infos = self.node.create_publisher(CameraInfo, "/camera/camera_info", 1)

    def show(self, rgb):
        self._infos.publish(info := self._camera_info(*self.CAMERA))
        jpeg = cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()
        self._images.publish(CompressedImage(header=info.header, format="jpeg", data=jpeg))


class TurtleBot4(TurtleBot):
    """Its Create 3 times out, accelerates at a limit, and reverses only where it has driven."""

    RADIUS, CAMERA = 0.17, (250, 250, 202.67)
    LIDAR_AHEAD, LIDAR_YAW, LIDAR_FRAME = -0.04, math.pi / 2, "rplidar_link"
    SCAN_PERIOD, FIRST_BEAM, RANGE, NO_HIT = 0.13, -math.pi, (0.15, 12.0), math.inf
    TIMEOUT, WHEEL_ACCELERATION, HALF_AXLE, BACKUP_LIMIT = 0.5, 0.9, 0.1165, 0.15
    TICK = 0.025

    def __init__(self, name, pose=ZERO):
        self.refused = 0
        """How many commands it ignored because they reversed too far."""
        self._wanted, self._commanded_at = ZERO, -math.inf
        self._wheels, self._room_behind, self._ticked_at = np.zeros(2), 0.0, time.monotonic()
        super().__init__(name, pose)
        self.joystick = self.other_node("teleop_twist_joy_node").create_publisher(
            TwistStamped, "cmd_vel", 10
        )
        self.node.create_timer(self.TICK, self._tick)

    def start_camera(self):
        self._images = self.node.create_publisher(Image, "oakd/rgb/preview/image_raw", 10)
        self._infos = self.node.create_publisher(CameraInfo, "oakd/rgb/preview/camera_info", 10)

    def show(self, rgb):
        self._infos.publish(info := self._camera_info(*self.CAMERA))
        image = Image(header=info.header, width=250, height=250, encoding="bgr8", step=750)
        image.data = rgb[..., ::-1].tobytes()
        self._images.publish(image)

    def _obey(self, velocity):
        self._tell(velocity)
        too_far = velocity.forward < 0 and self._room_behind <= 0
        self.refused += too_far
        self._wanted, self._commanded_at = ZERO if too_far else velocity, time.monotonic()

    def _tick(self):
        now = time.monotonic()
        seconds, self._ticked_at = now - self._ticked_at, now
        self._room_behind = min(
            self._room_behind + self._wheels.mean() * seconds, self.BACKUP_LIMIT
        )
        forward, _, turn = self._wanted if now - self._commanded_at < self.TIMEOUT else ZERO
        wanted = forward + turn * self.HALF_AXLE * np.array([-1, 1])
        most = self.WHEEL_ACCELERATION * seconds
        self._wheels = np.clip(wanted, self._wheels - most, self._wheels + most)
        left, right = self._wheels
        self._order(((left + right) / 2, 0.0, (right - left) / (2 * self.HALF_AXLE)))


TYPES = {"turtlebot3": TurtleBot3, "turtlebot4": TurtleBot4}

if __name__ == "__main__":
    kind, name, file = sys.argv[1:]
    with TYPES[kind](name) as robot:
        while True:
            draft = Path(f"{file}.new")
            draft.write_text(f"{robot.velocity[0]} {math.hypot(*robot.pose[:2])}")
            draft.replace(file)
            time.sleep(0.05)
