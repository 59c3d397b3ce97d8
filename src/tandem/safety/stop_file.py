"""What `tandem stop` leaves behind: one small file for each ROS domain on this computer."""

import hashlib
import os
import re
import time
from pathlib import Path

from tandem.errors import TandemError
from tandem.util import files

RELEASE = "`tandem stop --release`"
_HELD, _RELEASED = b"version 1: held", b"version 1: released"


def ros_domain() -> str:
    return os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0") or "0"


def stop_path() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return state / "tandem" / f"stop-in-domain-{ros_domain()}"


def keep_stop(held: bool) -> None:
    path = stop_path()
    # Every driver on a computer passes on a stop from another one, all at the same moment.
    own = path.with_suffix(f".{os.getpid()}")
    files.write_bytes(own, b"%s at %.6f\n" % (_HELD if held else _RELEASED, time.time()))
    try:
        own.replace(path)
    except OSError as error:
        raise TandemError(f"cannot write {path}: {error.strerror}") from error


class StopFile:
    """Watches the file. One that cannot be understood holds."""

    def __init__(self) -> None:
        self._path = stop_path()
        self._text = self._read()

    @property
    def held(self) -> bool:
        return not self._text.startswith(_RELEASED)

    @property
    def name(self) -> str:
        """What tells this stop from every other. Without a stop it is empty."""
        return hashlib.sha256(self._text).hexdigest()[:16] if self.held else ""

    def released_since(self, moment: float) -> bool:
        """Whether the last word is a release, made between `moment`, in Unix time, and now."""
        when = re.fullmatch(rb"%s at (\d+\.\d+)\n" % _RELEASED, self._text)
        return bool(when and moment < float(when[1]) <= time.time())

    def changed(self) -> bool:
        """Whether anyone has stopped or released since the last call."""
        before = self._text
        self._text = self._read()
        return before != self._text

    def _read(self) -> bytes:
        try:
            return self._path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return _RELEASED
        except OSError:
            return _HELD
