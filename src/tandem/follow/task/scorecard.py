"""The running score of a team of followers, from true or tracked poses."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tandem.follow.task.definition import mean_errors
from tandem.follow.task.team import Lineup
from tandem.follow.task.trail import Curve, Trail
from tandem.robots.motion import Velocity
from tandem.settings import Settings

LOST_BEHIND, LOST_ASIDE = 2.0, 1.0
"""A follower on the trail is lost with a gap error, or a distance from it, of so many gaps. Corners
and obstacles rightly hold it back for a while."""
STALLED_SECONDS = 10.0
"""It is also lost if it has fallen out of its formation's tolerance, and stands for so long."""
TRAIL_POINTS_PER_GAP = 50


class Score(Settings):
    gap_error_mm: float
    bearing_error_deg: float
    lost: int
    trail_error_mm: float | None = None
    """The furthest from the trail of the robot at the head of its line, if it is in a line."""
    least_wall_gap_mm: float | None = None
    """The least clearance from a wall or an obstacle, if there are any."""
    acceleration: float | None = None
    turn_acceleration: float | None = None
    """The mean change of its commands, in m/s² and rad/s²."""


class TeamScore(Score):
    """Its errors are the followers' mean. Its other figures are the worst follower's."""

    success: bool | None
    contacts: int
    followers: dict[str, Score]


_COLUMNS = {
    "gap_error_mm": ("Gap error (mm)", ".2f"),
    "bearing_error_deg": ("Bearing error (degrees)", ".2f"),
    "lost": ("Lost", "d"),
    "trail_error_mm": ("Off the trail, at most (mm)", ".0f"),
    "least_wall_gap_mm": ("Least clearance (mm)", ".0f"),
    "acceleration": ("Acceleration (m/s²)", ".3f"),
    "turn_acceleration": ("Turn acceleration (rad/s²)", ".3f"),
}


def score_table(scores: Mapping[str, Score]) -> tuple[tuple[str, ...], list[tuple[object, ...]]]:
    """The headings, and a row for each follower. What was not measured is left out."""
    figures = {name: score.model_dump(exclude_none=True) for name, score in scores.items()}
    keys = [key for key in _COLUMNS if any(key in own for own in figures.values())]
    rows: list[tuple[object, ...]] = [
        (name, *(format(own[key], _COLUMNS[key][1]) if key in own else "" for key in keys))
        for name, own in figures.items()
    ]
    return ("Robot", *(_COLUMNS[key][0] for key in keys)), rows


class Driving:
    """How one follower has driven: how near to its trail and to walls, and how smoothly."""

    def __init__(self) -> None:
        self._off_trail: float | None = None
        self._clearance = math.inf
        self._last = Velocity()
        self._speed_change = self._turn_change = self._seconds = 0.0

    def add_offset(self, metres: float) -> None:
        self._off_trail = max(self._off_trail or 0.0, abs(metres))

    def add_clearance(self, metres: float) -> None:
        self._clearance = min(self._clearance, metres)

    def add_command(self, command: Velocity, seconds: float) -> None:
        last = self._last
        self._speed_change += math.hypot(command.forward - last.forward, command.left - last.left)
        self._turn_change += abs(command.turn - last.turn)
        self._seconds += seconds
        self._last = command

    def figures(self) -> dict[str, Any]:
        """Those of a `Score` that have been measured."""
        found = {}
        if self._off_trail is not None:
            found["trail_error_mm"] = 1000 * self._off_trail
        if math.isfinite(self._clearance):
            found["least_wall_gap_mm"] = 1000 * float(self._clearance)
        if self._seconds:
            found["acceleration"] = self._speed_change / self._seconds
            found["turn_acceleration"] = self._turn_change / self._seconds
        return found


class Line:
    """Robots one behind another, and where each is on the trail of the first."""

    def __init__(self, places: np.ndarray, gap: float) -> None:
        """`places` are complex, from the first to the last. So the trail is taken to begin."""
        self._gap = gap
        behind = 2 * places[-1] - places[-2]
        self._trail = Trail(behind, places[-1], gap / TRAIL_POINTS_PER_GAP)
        for place in places[-2::-1]:
            self._trail.extend(place)
        self.along: dict[int, float] = {}
        """Metres along the trail, by each robot's place in the team."""

    def move(self, first: int, place: complex) -> None:
        trimmed = self._trail.trim(min(self.along.values(), default=0) - 3 * self._gap)
        self.along = {robot: along - trimmed for robot, along in self.along.items()}
        self._trail.extend(place)
        self.curve = Curve([*self._trail.points, place])
        self.along[first] = self.curve.length

    def offset(self, robot: int, place: complex) -> float:
        """Metres to the left of the trail."""
        last = self.along.get(robot)
        stretch = () if last is None else (last - self._gap, last + self._gap)
        self.along[robot], left = self.curve.project(place, *stretch)
        return left


class Scorecard:
    """Each follower is measured against the robot that `lineup` gives it at the time."""

    def __init__(self, lineup: Lineup) -> None:
        count = len(lineup.ahead)
        self._lineup = lineup
        self._steps = 0
        self._sums = np.zeros((count, 2))
        self._times_lost = np.zeros(count, int)
        self._contacts = 0
        self._touching = False
        self._lines: dict[int, Line] = {}
        self._last_moves: dict[int, tuple[complex, float]] = {}
        """Where and when each follower on the trail was last in its place or on its way there."""
        self.lost = np.zeros(count, bool)
        """Which followers are outside the tolerance now."""
        self.driving = [Driving() for _ in range(count)]

    def add(self, poses: np.ndarray, seconds: float, bumped: bool = False) -> np.ndarray:
        """Count one step, with the leader's pose first, and return each follower's errors.

        `bumped` is by a simulator's physics.
        """
        errors = self._lineup.errors(poses)
        lost = self._lineup.lost(errors)
        for follower, (line, left) in self._offsets(poses @ [1, 1j, 0]).items():
            self.driving[follower].add_offset(left)
            if self._lineup.on_trail[follower]:
                errors[follower] = self._errors_on_trail(follower, line, poses[follower + 1, 2])
                place = complex(*poses[follower + 1, :2])
                stalled = self._has_stalled(follower, place, errors[follower, 0], seconds)
                gaps = np.abs([errors[follower, 0], left]) / self._lineup.formations[follower].gap
                lost[follower] = stalled or (gaps > (LOST_BEHIND, LOST_ASIDE)).any()
        touching = bumped or bool(self._lineup.touching(poses))
        self._steps += 1
        self._sums += np.abs(errors)
        self._times_lost += lost & ~self.lost
        self._contacts += touching and not self._touching
        self.lost = lost
        self._touching = touching
        return errors

    def result(self) -> TeamScore:
        means = self._sums / max(self._steps, 1)
        figures = [driving.figures() for driving in self.driving]
        each = zip(self._lineup.names[1:], means, self._times_lost.tolist(), figures, strict=True)
        lost = int(self._times_lost.sum())
        return TeamScore(
            success=self._steps > 0 and lost == 0 and self._contacts == 0,
            **mean_errors(means),
            **_worst(figures),
            lost=lost,
            contacts=self._contacts,
            followers={
                name: Score(**mean_errors(mean[None]), **own, lost=times)
                for name, mean, times, own in each
            },
        )

    def _offsets(self, places: np.ndarray) -> dict[int, tuple[Line, float]]:
        """The line of each follower that is in one, and its offset from that line's trail."""
        lineup = self._lineup
        offsets: dict[int, tuple[Line, float]] = {}
        lines = {}
        for first, robots in lineup.lines().items():
            gap = lineup.formations[robots[0] - 1].gap
            line = lines[first] = self._lines.get(first) or Line(places[[first, *robots]], gap)
            line.along = {robot: line.along[robot] for robot in robots if robot in line.along}
            line.move(first, places[first])
            offsets |= {robot - 1: (line, line.offset(robot, places[robot])) for robot in robots}
        self._lines = lines
        return offsets

    def _errors_on_trail(self, follower: int, line: Line, heading: float) -> tuple[float, float]:
        """Of its gap along the trail, and of its heading from the trail's."""
        along = line.along[follower + 1]
        gap = line.along[self._lineup.ahead[follower]] - along
        turn = math.remainder(float(line.curve.heading_at(along)) - heading, math.tau)
        return gap - self._lineup.formations[follower].gap, turn

    def _has_stalled(self, follower: int, place: complex, gap_error: float, seconds: float) -> bool:
        tolerance = self._lineup.formations[follower].max_gap_error
        last_place, since = self._last_moves.get(follower, (place, seconds))
        if gap_error < tolerance or abs(place - last_place) > tolerance:
            last_place, since = place, seconds
        self._last_moves[follower] = last_place, since
        return seconds - since > STALLED_SECONDS


def _worst(figures: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    keys = {key for own in figures for key in own}
    return {
        key: (min if key == "least_wall_gap_mm" else max)(own[key] for own in figures if key in own)
        for key in keys
    }
