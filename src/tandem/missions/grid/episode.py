"""One run of a task at the level of cells, with what is known of its facts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tandem.missions import answers
from tandem.missions.task import Chances, Facts, Situation, TeamTask
from tandem.plan.grids import HEADINGS, MOVES


class Episode:
    """With a seed, the facts and observations are drawn. Those who share it draw the same facts.

    With a real sensor, nobody can draw them, and Bayes' rule weighs what they may be.
    """

    def __init__(self, task: TeamTask, seed: int, sensed: bool = False) -> None:
        self._task = task
        self._sensed = sensed
        self._facts_rng, self._sensor_rng = np.random.default_rng([seed, 16]).spawn(2)
        with answers.blamed(task):
            self._belief = self._drawn_unless_sensed(answers.chances(task.truth))

    @property
    def facts(self) -> Facts:
        """The likeliest."""
        return max(self._belief, key=self._belief.__getitem__)

    def goal_chance(self, now: Situation) -> float:
        with answers.blamed(self._task):
            reached = sum(p for case, p in self._hypotheses(now) if self._task.reached(case))
        return float(reached / sum(self._belief.values()))

    def observe(self, now: Situation) -> list[str]:
        now = replace(now, facts=self.facts)
        return [
            _drawn(self._observation_chances(now, robot), self._sensor_rng)
            for robot in range(len(now.cells))
        ]

    def update_belief(self, now: Situation, readings: Sequence[str]) -> None:
        """Take in real observations, unless the task holds them impossible."""
        posterior = {
            case.facts: p
            * math.prod(
                self._observation_chances(case, r).get(o, 0) for r, o in enumerate(readings)
            )
            for case, p in self._hypotheses(now)
        }
        if total := sum(posterior.values()):
            self._belief = {facts: p / total for facts, p in posterior.items() if p}

    def intend(self, now: Situation, actions: Sequence[str]) -> Situation:
        """Where the actions take robots and props, if there is room."""
        task = self._task
        with answers.blamed(task):
            wanted = task.move(replace(now, facts=self.facts), tuple(actions))
        if not (isinstance(wanted, Situation) and self._can_follow(now, wanted)):
            raise answers.fault(
                task.move,
                f"gave {wanted!r} for {list(actions)}; give a Situation with each robot and prop "
                f"on free cells at most one move away, and headings of {', '.join(HEADINGS)}",
            )
        return wanted

    def act(self, now: Situation, actions: Sequence[str]) -> None:
        later: dict[Facts, float] = defaultdict(float)
        with answers.blamed(self._task):
            for case, p in self._hypotheses(now):
                for facts, q in answers.chances(self._task.change, case, tuple(actions)).items():
                    later[facts] += p * q
        self._belief = self._drawn_unless_sensed(later)

    def _can_follow(self, now: Situation, wanted: Situation) -> bool:
        before, after = ([*((c,) for c in s.cells), *s.props] for s in (now, wanted))
        return (
            (len(wanted.cells), len(wanted.props)) == (len(now.cells), len(now.props))
            and len(wanted.headings) in (0, len(now.cells))
            and set(wanted.headings) <= set(HEADINGS)
            and all(self._task.layout.is_free(cell) for cells in after for cell in cells)
            and all(
                any(tuple(cell.moved(way) for cell in old) == new for way in MOVES)
                for old, new in zip(before, after, strict=True)
            )
        )

    def _observation_chances(self, now: Situation, robot: int) -> Chances:
        known = self._task.problem.observations[robot]
        with answers.blamed(self._task):
            return answers.chances(self._task.observe, now, robot, observations=known)

    def _hypotheses(self, now: Situation) -> Iterator[tuple[Situation, float]]:
        return ((replace(now, facts=facts), p) for facts, p in self._belief.items())

    def _drawn_unless_sensed(self, belief: Chances) -> dict[Facts, float]:
        return dict(belief) if self._sensed else {_drawn(belief, self._facts_rng): 1.0}


def _drawn(chances: Chances, rng: np.random.Generator) -> Any:
    odds = np.array(list(chances.values()))
    return list(chances)[rng.choice(len(odds), p=odds / odds.sum())]
