"""Plans for `TaskProblem`, from each robot's best response to the others in turn.

Given the facts, the others are taken to act independently. One robot's problem is then a POMDP in
which only the facts are hidden, and point-based backups solve it. Robots keep out of each other's
way, so each knows its cell. Below, c is a cell, a an action, o an observation, k a belief or the
node made for it, and f and g are facts.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tandem.plan.grids.task_tables import TaskTables
from tandem.plan.policy_graph import PolicyGraph
from tandem.plan.problem import Floats, Ints

BELIEFS = 24
ORDERS = 6  # in which the robots take their turns
ROUNDS = 4  # of turns, in each order
MAX_WORK = 2e10
"""Multiplications for one order. Larger problems get no suggestion."""


class Influence(NamedTuple):
    """What one robot's plan does at each step, given the facts."""

    effect: Floats  # [step, f, g]
    action_reward: Floats  # [step, f]
    at: Floats  # [step, f, c], and after the last


class TaskResponses:
    def __init__(
        self, tables: TaskTables, arrival: Ints, starts: Ints, steps: int, discount: float
    ):
        self._tables = tables
        self._arrival = arrival
        self._starts = starts
        self._steps = steps
        self._discount = discount
        self._rng = np.random.default_rng(0)
        all_steps = steps * np.abs(tables.step_reward).max()
        self._penalty = 2 * np.abs(tables.action_reward).max() + all_steps  # for a collision
        # Of actions that do equally well, a robot takes none.
        stays = arrival == np.arange(len(arrival))[:, None]
        self._tie_break = 1e-9 * self._penalty * ~(stays & stays.all(axis=0))[..., None]

    @property
    def orders(self) -> int:
        """As many as the work allows."""
        robots = len(self._starts)
        facts, _, observations = self._tables.sense.shape
        backup = self._arrival.size * BELIEFS * facts * (facts + observations * BELIEFS)
        work = ROUNDS * robots * self._steps * (backup + robots * facts**3)
        return min(ORDERS, int(MAX_WORK / work))

    def teams(self) -> Iterator[list[PolicyGraph]]:
        robots = len(self._starts)
        for order in range(self.orders):
            others = [self._no_influence(start) for start in self._starts]
            graphs: dict[int, PolicyGraph] = {}
            met: dict[int, list[Floats]] = {}
            turns = [order % robots, *self._rng.permutation(robots).tolist()]
            for round_ in range(ROUNDS):
                for robot in dict.fromkeys(turns):
                    response = self._respond(robot, others, met.get(robot))
                    graphs[robot], others[robot], met[robot] = response
                if round_ % 2:
                    yield [graphs[robot] for robot in range(robots)]

    @cached_property
    def _next_facts(self) -> Floats:
        """[c, a, g, f]"""
        return self._tables.drift[self._tables.after.transpose(1, 2, 0)]

    def _no_influence(self, start: int) -> Influence:
        facts, cells, _ = self._tables.after.shape
        at = np.zeros((self._steps + 1, facts, cells))
        at[0, :, start] = 1
        return Influence(np.eye(facts)[None], np.zeros((self._steps, facts)), at)

    def _respond(
        self, robot: int, team: list[Influence], met: list[Floats] | None
    ) -> tuple[PolicyGraph, Influence, list[Floats]]:
        """A plan, what it does, and the beliefs that it meets, to plan for those next time."""
        tables, arrival = self._tables, self._arrival
        effect = np.eye(len(tables.facts))[None].repeat(self._steps, axis=0)
        others_reward = tables.step_reward + np.zeros((self._steps, 1))
        leaving, entering = np.zeros((2, *team[0].at[1:].shape))
        for other, influence in enumerate(team):
            if other != robot:
                others_reward += (effect @ influence.action_reward[..., None])[..., 0]
                effect = effect @ influence.effect
                # Robots move in their order, so a cell is free only for one later than its last.
                leaving += influence.at[1:] * (other < robot)
                entering += influence.at[1:] + influence.at[:-1] * (other > robot)

        beliefs = self._beliefs(effect, met)
        layers = list[list[Ints]]()
        values = np.zeros((len(arrival), 1, len(tables.facts)))
        for step in reversed(range(self._steps)):
            collision = leaving[step][..., None] + entering[step][:, arrival]
            collision[tables.goal] = 0
            reward = np.tensordot(effect[step], tables.action_reward, 1) - self._penalty * collision
            reward = reward.transpose(1, 2, 0) + others_reward[step] - self._tie_break
            values, action, following = self._backup(values, beliefs[step], effect[step], reward)
            layers.insert(0, [action, following])
        first = self._starts[robot], (values[self._starts[robot]] @ tables.start).argmax()
        return self._forward_pass(first, layers, effect)

    def _backup(
        self, later: Floats, beliefs: Floats, effect: Floats, reward: Floats
    ) -> tuple[Floats, Ints, Ints]:
        """The best node for each cell and belief: values[c, k, f], action[c, k], next[c, k, o]."""
        arrival = self._arrival
        cell = np.arange(len(later))[:, None]
        seen = self._tables.sense.transpose(1, 2, 0)[..., None] * later.swapaxes(1, 2)[:, None]
        predicted = beliefs @ effect @ self._next_facts
        worth = predicted[:, :, None] @ seen[arrival]  # [c, a, o, k, next]
        total = reward @ beliefs.T + self._discount * worth.max(axis=4).sum(axis=2)
        action = total.argmax(axis=1)
        following = worth[cell, action, :, np.arange(len(beliefs))].argmax(axis=3)
        observations = np.arange(following.shape[2])
        ahead = seen[arrival[cell, action][..., None], observations, :, following].sum(axis=2)
        ahead = (self._next_facts[cell, action] @ ahead[..., None])[..., 0] @ effect.T
        return reward[cell, action] + self._discount * ahead, action, following

    def _beliefs(self, effect: Floats, met: list[Floats] | None) -> list[Floats]:
        """For each step: those that the last plan met, and some from sensing in random cells."""
        tables = self._tables
        rng = self._rng
        found = []
        informative = np.ptp(tables.sense[~tables.goal], axis=0).sum(axis=1) + 1e-9
        informative /= informative.sum()
        belief = np.tile(tables.start, (BELIEFS, 1))
        cell = np.zeros(BELIEFS, np.int64)
        for step in range(self._steps):
            belief = _normalised(belief * ~tables.goal)
            found.append(np.vstack([met[step], belief])[:BELIEFS] if met else belief)
            moves = rng.random(BELIEFS) < (0.35 if step else 1)
            cell[moves] = rng.choice(len(informative), moves.sum(), p=informative)
            joint = (belief @ effect[step] @ tables.drift) * tables.sense[:, cell].T  # [o, k, f]
            drawn = (joint.sum(axis=2) / rng.exponential(size=joint.shape[:2])).argmax(axis=0)
            belief = joint[drawn, np.arange(BELIEFS)]
            belief[-1] = tables.start
        return found

    def _forward_pass(
        self, first: tuple[int, int], layers: list[list[Ints]], effect: Floats
    ) -> tuple[PolicyGraph, Influence, list[Floats]]:
        tables = self._tables
        facts = np.arange(len(self._tables.facts))
        own = self._no_influence(first[0])._replace(effect=np.zeros_like(effect))
        cell, node = (np.array([part]) for part in first)
        mass = edges = tables.start[None] + 1e-12
        actions = []
        successors = []
        met = []
        for step, (chosen, following) in enumerate(layers):
            likeliest = edges[np.argsort(-(edges * ~tables.goal).sum(axis=1))][: 2 * BELIEFS // 3]
            met.append(_normalised(likeliest * ~tables.goal))
            action = chosen[cell, node]
            share = mass / mass.sum(axis=0)
            np.add.at(own.effect[step], (facts, tables.after[:, cell, action].T), share)
            own.action_reward[step] = (share * tables.action_reward[:, cell, action].T).sum(axis=0)

            onward = ((mass @ effect[step])[:, None] @ self._next_facts[cell, action])[:, 0]
            there = self._arrival[cell, action]
            edges = onward[:, None] * tables.sense[:, there].transpose(1, 2, 0)
            edges = edges.reshape(-1, len(facts))
            keys = there[:, None] * BELIEFS + following[cell, node]
            reached, successor = np.unique(keys.ravel(), return_inverse=True)
            mass = np.full((len(reached), len(facts)), 1e-30)
            np.add.at(mass, successor, edges)
            cell, node = np.divmod(reached, BELIEFS)
            np.add.at(own.at[step + 1].T, cell, mass / mass.sum(axis=0))
            actions.append(action)
            successors.append(successor.reshape(keys.shape))
        return PolicyGraph.layered(actions, successors), own, met


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=1, keepdims=True).clip(1e-300)
