"""Either e-puck over USB or Bluetooth: requests and unframed replies on a serial port."""

import os
import re
import struct
import threading
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np
import serial

from tandem.links.epuck.lens import SERIAL, Window
from tandem.links.epuck.parts import STOPPED, Wheels, from_rgb565
from tandem.links.link import LINK_TIMEOUT, LinkError, Reading
from tandem.robots.motion import Velocity
from tandem.robots.robot_type import RobotType
from tandem.util.address import Address

SET_SPEEDS, GET_STEPS, GET_IMAGE, END = b"\xbc", b"\xaf", b"\xb7", b"\0"
CAMERA = b"J,0,%d,%d,%d\r" % SERIAL[1]
"""Grey, and the widest 4:3 window that fits the firmware's 3200 bytes."""
RESYNCHRONISE = bytes(21) + b"S\r"
"""Zeros complete whatever binary request was cut short, and S stops the motors."""
PERIOD = 0.025
REPEAT = 0.25
"""Seconds after which the same speeds are sent again."""
MAX_LINE = 128


class SercomLink:
    """An image occupies the line for 0.28 s, so one is taken only while `wants_image` says so."""

    def __init__(self, address: Address, body: RobotType, wants_image: Callable[[], bool]) -> None:
        self._wheels = Wheels(body)
        self._wants_image = wants_image
        try:
            self._port = serial.Serial(
                address.place, 115200, timeout=0.1, write_timeout=LINK_TIMEOUT, exclusive=True
            )
        except serial.SerialException as error:
            raise LinkError(os.strerror(error.errno) if error.errno else str(error)) from error
        self._writing = threading.Lock()
        self._rates = STOPPED
        self._sent = 0.0
        self._taken = 0.0
        self._window: Window | None = None
        self._in_image = False
        try:
            self._synchronise()
        except BaseException:
            self._port.close()
            raise

    def drive(self, velocity: Velocity) -> None:
        rates = self._wheels.rates(velocity)
        due = rates != self._rates or time.monotonic() - self._sent > REPEAT
        # While it sends an image the robot reads nothing, and its small buffer would overflow.
        if due and (not self._in_image or rates == STOPPED != self._rates):
            self._rates = rates
            self._sent = time.monotonic()
            self._write(SET_SPEEDS + struct.pack("<2h", *rates) + END)

    def read(self) -> Reading:
        time.sleep(max(self._taken + PERIOD - time.monotonic(), 0))
        self._taken = time.monotonic()
        counters = struct.unpack("<2H", self._ask(GET_STEPS + END, 4))
        image = self._image() if self._wants_image() else None
        # The binary floor reading differs in length between firmwares. This one does not, and as
        # a line of text it also shows that the bytes before it were counted right.
        line = self._ask_line(b"M\r", rb"m(,-?\d+){3,5}|z,Command not found")
        floor = tuple(int(value) % 2**16 for value in re.findall(rb"-?\d+", line)[:3])
        return Reading(
            self._taken,
            self._wheels.pose(counters),
            image=image,
            window=self._window,
            floor=floor or None,
        )

    def close(self) -> None:
        with closing(self._port):
            self._write(RESYNCHRONISE + SET_SPEEDS + bytes(4) + END)
            self._port.timeout = 0.5
            self._port.read_until(b"s\r\n")

    def _synchronise(self) -> None:
        deadline = time.monotonic() + LINK_TIMEOUT
        heard = b""
        while not heard.endswith(b"s\r\n"):
            if time.monotonic() > deadline:
                raise LinkError("the robot does not answer 'S' with 's'")
            self._write(RESYNCHRONISE)
            # Up to a silence, since a banner or the rest of an old reply may come first.
            while (more := self._port.read(4096)) and time.monotonic() < deadline:
                heard = heard[-3:] + more
        self._port.timeout = LINK_TIMEOUT / 2

    def _image(self) -> np.ndarray:
        if not self._window:
            version = self._ask_line(b"V\r", rb"v,.*|z,Command not found")
            if version.startswith(b"v"):
                self._port.read_until(b"\n", MAX_LINE)  # the hardware's, on a line of its own
            self._ask_line(CAMERA, rb"j")
            self._window = SERIAL[1 if version.startswith(b"v,Version 1") else 2]
        self._in_image = True
        mode, width, height = self._ask(GET_IMAGE + END, 3)
        if mode > 1 or not 0 < width * height <= 5000:
            raise LinkError(f"the stream is garbled: an image of {width}x{height} in mode {mode}")
        pixels = self._take(width * height * (1 + mode))
        self._in_image = False
        if mode:
            return from_rgb565(pixels, width, height)
        return np.frombuffer(pixels, np.uint8).reshape(height, width)

    def _ask(self, request: bytes, count: int) -> bytes:
        self._write(request)
        return self._take(count)

    def _ask_line(self, request: bytes, pattern: bytes) -> bytes:
        self._write(request)
        line = self._port.read_until(b"\n", MAX_LINE)
        if not re.fullmatch(b"(?:%s)\r\n" % pattern, line):
            raise LinkError(f"the stream is garbled: {request!r} was answered by {line!r}")
        return line

    def _take(self, count: int) -> bytes:
        if len(data := self._port.read(count)) < count:
            raise LinkError("timed out")
        return data

    def _write(self, data: bytes) -> None:
        with self._writing:
            self._port.write(data)
