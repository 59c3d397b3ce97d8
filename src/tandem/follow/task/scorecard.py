"""The running score of a team of followers, from true or tracked poses."""

from collections.abc import Mapping

import numpy as np

from tandem.follow.task.definition import mean_errors
from tandem.follow.task.team import Lineup
from tandem.settings import Settings


class Score(Settings):
    gap_error_mm: float
    bearing_error_deg: float
    lost: int


class TeamScore(Score):
    success: bool | None
    contacts: int
    followers: dict[str, Score]


def score_table(scores: Mapping[str, Score]) -> tuple[tuple[str, ...], list[tuple[object, ...]]]:
    """The headings, and a row for each follower."""
    return ("Robot", "Gap error (mm)", "Bearing error (degrees)", "Lost"), [
        (name, f"{score.gap_error_mm:.2f}", f"{score.bearing_error_deg:.2f}", score.lost)
        for name, score in scores.items()
    ]


class Scorecard:
    """Each follower is measured against the robot that `lineup` gives it at the time."""

    def __init__(self, lineup: Lineup) -> None:
        self._lineup = lineup
        followers = len(lineup.ahead)
        self._steps = 0
        self._sums = np.zeros((followers, 2))
        self._times_lost = np.zeros(followers, int)
        self._contacts = 0
        self.lost = np.zeros(followers, bool)
        """Which followers are outside the tolerance now."""
        self._touching = False

    def add(self, poses: np.ndarray, bumped: bool = False) -> np.ndarray:
        """Count one step, with the leader's pose first, and return each follower's errors.

        `bumped` is by a simulator's physics.
        """
        errors = self._lineup.errors(poses)
        lost = self._lineup.lost(errors)
        touch = bumped or bool(self._lineup.touching(poses))
        self._steps += 1
        self._sums += np.abs(errors)
        self._times_lost += lost & ~self.lost
        self._contacts += touch and not self._touching
        self.lost = lost
        self._touching = touch
        return errors

    def result(self) -> TeamScore:
        means = self._sums / max(self._steps, 1)
        lost = int(self._times_lost.sum())
        own = zip(self._lineup.names[1:], means, self._times_lost.tolist(), strict=True)
        return TeamScore(
            success=self._steps > 0 and lost == 0 and self._contacts == 0,
            **mean_errors(means),
            lost=lost,
            contacts=self._contacts,
            followers={name: Score(**mean_errors(mean[None]), lost=n) for name, mean, n in own},
        )
