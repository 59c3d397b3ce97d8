"""The official client, with a deadline on every call: by itself it waits for ever."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tandem.errors import TandemError
from tandem.util import extras
from tandem.util.address import COPPELIASIM_URLS, parse_address

try:
    import zmq
    from coppeliasim_zmqremoteapi_client import RemoteAPIClient
except ImportError as error:
    raise extras.missing(error.name, "coppeliasim") from error

Sim = Any
"""The `sim` API, which the client builds from what the simulator lists. Pass it no numpy values."""
CONNECT_TIMEOUT = 2.5
CALL_TIMEOUT = 8.0
IDLE_TIMEOUT = 15
"""Seconds for which CoppeliaSim stands frozen if we are killed. Its own default is 600.
It forgets any client that is silent for so long, and then runs on, so a thread keeps calling."""


class Client(RemoteAPIClient):
    def __init__(self, address: str) -> None:
        try:
            self.address = parse_address(address, COPPELIASIM_URLS)
        except ValueError as error:
            raise TandemError(f"CoppeliaSim: {error}") from error
        super().__init__(self.address.place, self.address.port)
        self.socket.setsockopt(zmq.LINGER, 0)
        self.timeout = IDLE_TIMEOUT  # the official client passes this on
        self._reply_timeout = CONNECT_TIMEOUT
        self.lost = False
        """It has failed to answer in time, after which the socket is of no use."""
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self.sim: Sim = self.require("sim")
        self._reply_timeout = CALL_TIMEOUT
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def call(self, func: str, args: Sequence[Any]) -> Any:
        with self._lock:
            return self._call(func, args)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self.socket.close()

    def _keep_alive(self) -> None:
        with suppress(TandemError):  # the next call mask the same fault
            while not self._closed.wait(IDLE_TIMEOUT / 10):
                with self._lock:
                    if not self._closed.is_set():
                        self.sim.getSimulationState()

    def _call(self, func: str, args: Sequence[Any]) -> Any:
        self._deadline = time.monotonic() + self._reply_timeout
        try:
            return super().call(func, args)
        except zmq.ZMQError as error:
            self.lost = True
            if self._reply_timeout == CONNECT_TIMEOUT:
                raise TandemError(
                    f"cannot reach CoppeliaSim at {self.address}; start version 4.6 or later, "
                    "or give its address: after a quick restart, it takes the next port"
                ) from error
            raise TandemError(
                f"CoppeliaSim at {self.address} did not finish {func} within {CALL_TIMEOUT:g} s; "
                "it has been closed, or another client holds it up"
            ) from error
        except Exception as error:  # the client has no class of its own for a refusal
            cause = " ".join(str(error).split())[:300]
            raise TandemError(f"CoppeliaSim at {self.address} failed at {func}: {cause}") from error

    def __del__(self) -> None:
        if hasattr(self, "socket"):
            self.socket.close(linger=0)
            self.context.term()

    def _recv(self) -> Any:
        # A simulator that another client holds up answers "wait" without end.
        left = self._deadline - time.monotonic()
        if left <= 0 or not self.socket.poll(1000 * left):
            raise zmq.Again
        return super()._recv()
