"""A task's rules at a building's places, as arrays, and one run of them."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np

from tandem.missions import answers
from tandem.missions.grid_task import GridTask
from tandem.plan.problem import Flags, Floats, Ints, Names

STAY = "stay"
"""The action that waits for another reading."""
STAY_SECONDS = 1.0
BLOCKED = "blocked"
"""What a robot observes if it is at no place, since it found no way to one."""
NOWHERE = -1
"""That robot's place. The arrays have a last row for it."""


class Rules(NamedTuple):
    """Facts come in groups that change independently: one group, or one for each place."""

    actions: Names
    """Those that are done on the spot."""
    seconds: Floats  # [action]
    observations: Names
    facts: list[tuple[Hashable, ...]]  # [group][facts]
    group: Ints  # [place]
    start: Floats  # [group, facts]: what the robots expect
    truth: Floats  # [group, facts]: what is known of this run
    rate: Floats  # [group, facts]: the reward for each second
    goal: Flags  # [group, facts]
    drift: Floats  # [group, facts, facts a second later]
    after: Ints  # [place, action, facts]
    reward: Floats  # [place, action, facts]
    sense: Floats  # [place, observation, facts]

    @classmethod
    def of(cls, task: GridTask, places: Sequence[str]) -> Self:
        groups = [[place] for place in places] if task.independent_places else [places]
        tasks = [task.at_places(group) for group in groups]
        actions = (STAY, *task.jobs)
        tables = [one.tabulate(one.places, actions) for one in tasks]
        with answers.blamed(task):
            truths = [answers.chances(one.truth) for one in tasks]
        count = max(len(own.facts) for own in tables)
        unchanged = np.eye(count)
        rules = cls(
            actions=actions,
            seconds=np.array([STAY_SECONDS] + [task.job_seconds] * len(task.jobs)),
            observations=(*task.observations, BLOCKED),
            facts=[own.facts for own in tables],
            group=np.array([number for number, group in enumerate(groups) for _ in group] + [0]),
            start=np.zeros((len(groups), count)),
            truth=np.zeros((len(groups), count)),
            rate=np.zeros((len(groups), count)),
            goal=np.zeros((len(groups), count), bool),
            drift=np.tile(unchanged, (len(groups), 1, 1)),
            after=np.tile(np.arange(count), (len(places) + 1, len(actions), 1)),
            reward=np.zeros((len(places) + 1, len(actions), count)),
            sense=np.zeros((len(places) + 1, len(task.observations) + 1, count)),
        )
        rules.sense[NOWHERE, -1] = 1
        for group, (own, truth) in enumerate(zip(tables, truths, strict=True)):
            used = slice(len(own.facts))
            at = np.flatnonzero(rules.group[:NOWHERE] == group)
            rules.start[group, used] = own.start
            rules.truth[group, used] = [truth.get(facts, 0.0) for facts in own.facts]
            rules.rate[group, used] = own.step_reward
            rules.goal[group, used] = own.goal
            rules.drift[group, used, used] += (
                own.drift - unchanged[used, used]
            ) / task.drift_seconds
            rules.after[at, :, used] = own.after.transpose(1, 2, 0)
            rules.reward[at, :, used] = own.action_reward.transpose(1, 2, 0)
            rules.sense[at, :-1, used] = own.sense.transpose(1, 2, 0)
        return rules

    @property
    def drifts(self) -> bool:
        return bool((self.drift.diagonal(axis1=1, axis2=2) < 1).any())

    @property
    def useful(self) -> Flags:
        """[place, facts]: whether some action there changes the facts, or pays."""
        changes = self.after != np.arange(self.after.shape[-1])
        return (changes | (self.reward > 0)).any(axis=1)[:NOWHERE]


class Episode:
    """With a seed, the facts and observations are drawn.

    With a real sensor, nobody can draw them, and Bayes' rule weighs what they may be.
    """

    def __init__(self, rules: Rules, seed: int, sensed: bool = False) -> None:
        self._rules = rules
        self._sensed = sensed
        self._drifts = rules.drifts
        self._facts_rng, self._sensor_rng = np.random.default_rng([seed, 16]).spawn(2)
        self._belief = self._drawn_unless_sensed(rules.truth)
        self._seconds = 0
        self.value = 0.0
        """The rewards so far. With a real sensor, as far as it tells."""

    @property
    def facts(self) -> list[Hashable]:
        """The likeliest of each group."""
        pairs = zip(self._rules.facts, self._belief.argmax(axis=1), strict=True)
        return [group[index] for group, index in pairs]

    @property
    def goal_chance(self) -> float:
        reached = (self._belief * self._rules.goal).sum(axis=1) / self._belief.sum(axis=1)
        return float(reached.prod())

    def advance_to(self, seconds: float) -> None:
        while self._seconds + 1 <= seconds:
            self._seconds += 1
            self.value += float((self._belief * self._rules.rate).sum())
            if self._drifts:
                later = np.einsum("gf,gfh->gh", self._belief, self._rules.drift)
                self._belief = self._drawn_unless_sensed(later)

    def act(self, place: int, action: str) -> None:
        rules = self._rules
        belief = self._belief[rules.group[place]]
        number = rules.actions.index(action)
        self.value += float(belief @ rules.reward[place, number])
        belief[:] = np.bincount(rules.after[place, number], belief, len(belief))

    def observe(self, place: int) -> str:
        rules = self._rules
        chances = rules.sense[place] @ self._belief[rules.group[place]]
        return rules.observations[self._sensor_rng.choice(len(chances), p=chances / chances.sum())]

    def update_belief(self, place: int, reading: str) -> None:
        """Take in a real observation, unless the task holds it impossible."""
        rules = self._rules
        belief = self._belief[rules.group[place]]
        posterior = belief * rules.sense[place, rules.observations.index(reading)]
        if total := posterior.sum():
            belief[:] = posterior / total

    def _drawn_unless_sensed(self, belief: Floats) -> Floats:
        if self._sensed:
            return belief.copy()
        return self._facts_rng.multinomial(1, belief / belief.sum(axis=1)[:, None]).astype(float)
