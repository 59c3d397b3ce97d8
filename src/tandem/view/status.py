"""Each node's latest status on /diagnostics."""

from enum import IntEnum
from typing import NamedTuple

VERDICT = "verdict"
"""The key of a value that marks a status as the run's last word."""


class Level(IntEnum):
    """As diagnostic_msgs/DiagnosticStatus numbers them."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


class Status(NamedTuple):
    level: int
    message: str
