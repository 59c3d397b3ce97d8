"""Making sure that only one program on this computer uses a robot, or a ROS domain."""

import errno
import hashlib
import os
import socket
import threading
from contextlib import suppress

from tandem.errors import TandemError

_TIMEOUT = 1.0


class TakenError(TandemError):
    """Another program has the thing."""


class Claim:
    """Has `thing` for `holder`, until it is closed or the process ends in any way.

    It is a socket in Linux's abstract namespace, which leaves no file, and which all users share,
    as do containers on the host's network. A second claimant and the holder tell each other their
    names.
    """

    def __init__(self, thing: str, holder: str, advice: str) -> None:
        self._name = f"{holder} (process {os.getpid()})".encode()
        self._rival = ""
        place = f"\0tandem-{hashlib.sha256(thing.encode()).hexdigest()}"
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.bind(place)
        except OSError as error:
            with self._socket:
                if error.errno != errno.EADDRINUSE:
                    raise
                self._socket.settimeout(_TIMEOUT)
                self._socket.connect_ex(place)
                owner = self._swap_names(self._socket)
            raise TakenError(f"{thing} is in use by {owner}; {advice}") from None
        self._socket.listen()
        self._thread = threading.Thread(target=self._answer, daemon=True)
        self._thread.start()

    def take_rival(self) -> str:
        """Who has been turned away since the last call, if anyone."""
        if rival := self._rival:
            self._rival = ""
        return rival

    def close(self) -> None:
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join(2 * _TIMEOUT)

    def _answer(self) -> None:
        with suppress(OSError):
            while True:
                with self._socket.accept()[0] as caller:
                    caller.settimeout(_TIMEOUT)
                    self._rival = self._swap_names(caller)

    def _swap_names(self, other: socket.socket) -> str:
        name = b""
        with suppress(OSError):  # a suspended process does not answer
            other.sendall(self._name)
            name = other.recv(500)
        return name.decode(errors="replace") or "another program"
