"""Ending when the user asks to: at a moment of our own choosing, or at once."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interruption(threading.Event):
    """Set once a signal has come."""

    exit_status = 0
    """What a shell reports for a process that this signal has ended."""

    def handle(self, number: int, _frame: object) -> None:
        if not self.exit_status:  # a second signal within `set` would wait for its lock for ever
            self.exit_status = 128 + number
            self.set()

    def guard_robots(self) -> None:
        """Count Ctrl-Z and Ctrl-\\ too, which would leave a real robot with its last command."""
        for number in signal.SIGTSTP, signal.SIGQUIT:
            signal.signal(number, self.handle)


@contextmanager
def interrupts() -> Iterator[Interruption]:
    """Within the block, Ctrl-C, SIGTERM and a closed terminal only set the event."""
    asked = Interruption()
    before = {number: signal.signal(number, asked.handle) for number in _endings()}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            # A terminal and a launch file both pass Ctrl-C on, and the second may come late.
            signal.signal(number, signal.SIG_IGN if asked.is_set() else handler)


@contextmanager
def ends_at_once() -> Iterator[None]:
    """Within the block, those signals end the process on the spot, even inside compiled code.

    It is for long work that has nothing to put away, such as loading, compiling and solving.
    """
    numbers = _endings() if threading.current_thread() is threading.main_thread() else []
    before = {number: signal.signal(number, signal.SIG_DFL) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            if signal.getsignal(number) == signal.SIG_DFL:  # `interrupts` may leave it ignored
                signal.signal(number, handler)


def _endings() -> list[signal.Signals]:
    endings = [signal.SIGINT, signal.SIGTERM]
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return endings if under_nohup else [*endings, signal.SIGHUP]
