"""How a run ended, in a sentence for the live page."""

from typing import TYPE_CHECKING

from tandem.scenarios.result import Result
from tandem.view.status import VERDICT, Level, Status

if TYPE_CHECKING:
    from tandem.nodes.base import TandemNode


def describe(ending: Result | BaseException) -> Status:
    if isinstance(ending, BaseException):
        return Status(Level.ERROR, f"The run has failed: {str(ending) or type(ending).__name__}")
    level, verdict = {
        True: (Level.OK, "Success"),
        False: (Level.ERROR, "No success"),
        None: (Level.STALE, "Nothing judged it"),
    }[ending.success]
    reason = ending.reason or ("it was interrupted" if ending.interrupted else None)
    cause = f": {reason}" if reason else "."
    return Status(level, f"The run has ended. {verdict}{cause}")


def publish(node: "TandemNode", ending: Result | BaseException) -> None:
    """Under a launch file, the node that ends the run tells the viewer through /diagnostics."""
    status = describe(ending)
    node.overrule("")
    node.report(bytes([status.level]), status.message, standing=True, **{VERDICT: True})
