"""The e-puck2 over Wi-Fi: a TCP stream in which each cycle takes one command and sends its data."""

import socket
import struct
import time
from collections import deque
from contextlib import closing

from tandem.links.epuck.lens import WIFI
from tandem.links.epuck.parts import STOPPED, Wheels, from_rgb565
from tandem.links.link import LINK_TIMEOUT, LinkError, Reading
from tandem.robots.motion import Velocity
from tandem.robots.robot_type import RobotType
from tandem.util.address import Address

WIDTH, HEIGHT, _ = WIFI
IMAGE, SENSORS, NOTHING = 1, 2, 3
"""Packet ids. The first two are also the bits that ask for them."""
SIZES = {IMAGE: 2 * WIDTH * HEIGHT, SENSORS: 104, NOTHING: 0}
STEPS_AT, BATTERY_AT, FLOOR_AT = 79, 83, 90
"""Byte offsets in a packet of sensors."""
COUNTS_PER_VOLT = 819.2
SET_ACTUATORS = 0x80
PAUSE = 0.01
"""Seconds from the robot's taking a command to the first byte of that cycle."""
REPEAT = 0.5
"""Seconds after which a command is sent again: the robot's own processors can lose one."""


class WifiLink:
    def __init__(self, address: Address, body: RobotType, camera: bool) -> None:
        self._wheels = Wheels(body)
        self._request = SENSORS | (IMAGE if camera else 0)
        self._socket = socket.create_connection((address.place, address.port), LINK_TIMEOUT)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = self._socket.makefile("rb")
        self._waiting: deque[float] = deque()
        """When each command was sent that the robot has not yet taken."""
        self._began: float | None = None
        self._send(STOPPED)

    def drive(self, velocity: Velocity) -> None:
        rates = self._wheels.rates(velocity)
        due = rates != self._rates or time.monotonic() - self._sent > REPEAT
        # Commands queue up in the robot, a cycle each. So they wait here, where a newer one can
        # still take their place. Only a stop goes at once.
        if due and (not self._waiting or rates == STOPPED != self._rates):
            self._send(rates)

    def read(self) -> Reading:
        # Data is captured a cycle ahead, so a connection's first is left from the one before.
        if self._began is None:
            self._cycle()
        taken = self._began or 0.0
        packets = self._cycle()
        sensors = packets[SENSORS]
        image = packets.get(IMAGE)
        (battery,) = struct.unpack_from("<H", sensors, BATTERY_AT)
        return Reading(
            taken,
            self._wheels.pose(struct.unpack_from("<2H", sensors, STEPS_AT)),
            image=from_rgb565(image, WIDTH, HEIGHT) if image else None,
            window=WIFI,
            floor=struct.unpack_from("<3H", sensors, FLOOR_AT),
            details={"battery_volts": f"{battery / COUNTS_PER_VOLT:.2f}"},
        )

    def close(self) -> None:
        with closing(self._socket), closing(self._stream):
            self._send(STOPPED)
            # The robot takes commands only between its sends, so it must be read to the end.
            cycle = sum(1 + SIZES[kind] for kind in (IMAGE, SENSORS) if kind & self._request)
            left = (len(self._waiting) + 2) * cycle
            deadline = time.monotonic() + 1.5
            while left > 0 and (remaining := deadline - time.monotonic()) > 0:
                self._socket.settimeout(remaining)
                left -= len(self._socket.recv(cycle)) or left

    def _send(self, rates: tuple[int, int]) -> None:
        self._rates = rates
        self._sent = time.monotonic()
        self._waiting.append(self._sent)
        self._socket.sendall(struct.pack("<3B2h14x", SET_ACTUATORS, self._request, 0, *rates))

    def _cycle(self) -> dict[int, bytes]:
        packets: dict[int, bytes] = {}
        deadline = time.monotonic() + LINK_TIMEOUT
        while SENSORS not in packets:
            kind = self._take(1)[0]
            arrived = time.monotonic()
            if kind not in SIZES:
                raise LinkError(f"the stream is garbled: no packet starts with {kind:#04x}")
            if arrived > deadline:
                raise LinkError("the robot sends no sensor packets")
            packets[kind] = self._take(SIZES[kind])
            if len(packets) == 1:
                self._began = arrived
                if self._waiting and self._waiting[0] < arrived - PAUSE:
                    self._waiting.popleft()
        return packets

    def _take(self, count: int) -> bytes:
        if len(data := self._stream.read(count)) < count:
            raise LinkError("the robot closed the connection")
        return data
