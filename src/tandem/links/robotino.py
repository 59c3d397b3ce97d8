"""The Robotino's REST API. The robot stops by itself 200 ms after the last drive request."""

import http.client
import json
import socket
import struct
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from tandem.links.link import LINK_TIMEOUT, LinkError, Reading
from tandem.robots.motion import STILL, Velocity
from tandem.safety.guard import COMMAND_TIMEOUT
from tandem.util.address import Address

PERIOD = 0.05
DRIVE_TIMEOUT = 0.1
MAX_REPLY_BYTES = 10_000
Value = TypeVar("Value")


class _Bumper(BaseModel):
    value: bool


_ODOMETRY: TypeAdapter[list[float]] = TypeAdapter(Annotated[list[FiniteFloat], Field(min_length=6)])


class RobotinoLink:
    def __init__(self, address: Address) -> None:
        # Apart, so that a slow sensor never delays a stop.
        self._motors = http.client.HTTPConnection(address.place, address.port, LINK_TIMEOUT)
        self._sensors = http.client.HTTPConnection(address.place, address.port, COMMAND_TIMEOUT)
        self._asked = 0.0
        self._bumper = False
        self._send(STILL)
        self._bumper_read = self._driven - COMMAND_TIMEOUT
        self._motors.close()
        self._motors.timeout = DRIVE_TIMEOUT

    def drive(self, velocity: Velocity) -> None:
        if velocity == self._velocity and time.monotonic() - self._driven < PERIOD:
            return
        try:
            self._send(velocity)
        except LinkError:
            # One late reply is no lost link: the next call sends what is wanted by then.
            if time.monotonic() - self._driven > LINK_TIMEOUT:
                raise

    def read(self) -> Reading:
        deadline = time.monotonic() + LINK_TIMEOUT
        while True:
            time.sleep(max(self._asked + PERIOD - time.monotonic(), 0))
            self._asked = time.monotonic()
            with suppress(LinkError):
                self._bumper = self._get("/data/bumper", _Bumper.model_validate_json).value
                self._bumper_read = time.monotonic()
            try:
                # Only the pose is used: the frame of the velocities is not documented.
                pose = np.array(self._get("/data/odometry", _ODOMETRY.validate_json)[:3])
            except LinkError:
                if time.monotonic() > deadline:
                    raise
                continue
            now = time.monotonic()
            unfit = ""
            if now - self._bumper_read > COMMAND_TIMEOUT:
                unfit = "/data/bumper gives no reading"
            elif now - self._driven > COMMAND_TIMEOUT:
                unfit = "/data/omnidrive takes no commands"
            return Reading(now, pose, bumper=self._bumper, unfit=unfit)

    def close(self) -> None:
        with closing(self._motors), closing(self._sensors):
            self._send(STILL)

    def _send(self, velocity: Velocity) -> None:
        _request(self._motors, "POST", "/data/omnidrive", list(map(float, velocity)))
        self._velocity = velocity
        self._driven = time.monotonic()

    def _get(self, path: str, parse: Callable[[bytes], Value]) -> Value:
        reply = _request(self._sensors, "GET", path)
        try:
            return parse(reply)
        except ValidationError as error:
            raise LinkError(f"{path} gives {reply[:40]!r}") from error


def _request(http_: http.client.HTTPConnection, method: str, path: str, body: Any = None) -> bytes:
    reused = http_.sock is not None
    try:
        data = None if body is None else json.dumps(body).encode()
        http_.request(method, path, data, {"Content-Type": "application/json"} if data else {})
        # A server that writes its headers and body apart would wait 40 ms for a delayed ACK.
        http_.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        with http_.getresponse() as response:
            reply = response.read(MAX_REPLY_BYTES)
    except (OSError, http.client.HTTPException) as error:
        if http_.sock:  # or the kernel would go on trying to deliver a command that is now old
            http_.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        http_.close()
        if reused and isinstance(error, ConnectionError):  # the server keeps nothing alive
            return _request(http_, method, path, body)
        if isinstance(error, ConnectionError):
            raise
        raise LinkError(f"{path}: {str(error)[:80]!r}") from error
    if not 200 <= response.status < 300:
        raise LinkError(f"{path} gives HTTP status {response.status}")
    return reply
