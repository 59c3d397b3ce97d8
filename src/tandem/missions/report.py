"""What every mission's report has: the verdict, and the robots' paths."""

from collections import defaultdict

from tandem.missions.judge import Truth
from tandem.util.pages import Page

MAX_POINTS = 10_000
VERDICTS = {True: "success", False: "no success", None: "not judged"}


class Tracks:
    """Each robot's readings in `map`, with its estimate at the time. A long run keeps fewer."""

    def __init__(self) -> None:
        self.points: dict[str, list[tuple[complex, complex]]] = {}
        self._interval = defaultdict[str, float](float)
        self._due: dict[str, float] = {}

    def add(self, name: str, reading: complex, estimate: complex, when: float) -> None:
        if when < self._due.get(name, when):
            return
        self._due[name] = when + self._interval[name]
        points = self.points.setdefault(name, [])
        points.append((reading, estimate))
        if len(points) > MAX_POINTS:
            del points[1::2]
            self._interval[name] = max(2 * self._interval[name], 0.2)


def verdict_page(task: str, success: bool | None, reason: str, truth: Truth | None) -> Page:
    page = Page(f"Mission {task}: {VERDICTS[success]}")
    page.text(f"Reason: {reason}.")
    if truth:
        page.text(f"Contacts: {truth.contacts} between robots, {truth.wall_contacts} with walls.")
    else:
        page.text("Contacts were not counted: only a simulator can.")
    return page
