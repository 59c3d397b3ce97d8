"""Plans for a grid task in which each robot walks a round of places by the shortest routes.

At a place it weighs its observations by a sequential test, and does the job there if they call
for it. The places and the jobs are read from the task's tables, so this serves any task.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csgraph, csr_array

from tandem.plan.grids.task_tables import TaskTables
from tandem.plan.policy_graph import PolicyGraph
from tandem.plan.problem import Flags, Floats, Ints

MAX_PLACES = 100
INFORMATIVE = 0.05  # the least difference in an observation's probability that counts as evidence
CONCLUSIVE = 1000  # the likelihood ratio at which one observation is enough
MAX_EVIDENCE = 8
MAX_ORDERS = 12  # of planning the robots; one that finds no way goes first in the next
SHARED_CELL_COST = 1000  # in moves, of a cell that another robot's round goes through


class Round(NamedTuple):
    """One robot's part. Evidence is the observations for a job, less those against it."""

    places: tuple[int, ...]  # indices into `Routes.places`
    act_at: int = 1  # the evidence at which it does the job; with 0 it does so on arrival
    leave_at: int = 1  # the evidence against at which it goes on
    repeat: bool = True  # else it stays at its last place once it is done there


class Routes:
    def __init__(self, tables: TaskTables, arrival: Ints, starts: Ints, marked: list[int]) -> None:
        """`arrival` is [cell, action], and `marked` are cells to visit whatever the tables say."""
        self._tables = tables
        self._arrival = arrival
        self._starts = starts
        cells = np.arange(len(arrival))
        standing = np.flatnonzero((arrival == cells[:, None]).all(axis=0))
        self._stay = int(standing[0])
        edges = np.ones(arrival.size, bool), (cells.repeat(arrival.shape[1]), arrival.ravel())
        self._graph = csr_array(edges, shape=(len(cells),) * 2).astype(float)

        # A job is an action that changes the facts, or pays, otherwise than it does in most cells.
        after = tables.after[..., standing]
        reward = tables.action_reward[..., standing]
        special = after != np.median(after, axis=1, keepdims=True)
        special |= reward > np.median(reward, axis=1, keepdims=True)
        special &= ~tables.goal[:, None, None]
        weight = special.sum(axis=0).astype(float)  # [cell, standing action]
        jobs = weight.argmax(axis=1)
        weight[marked, 0] += 0.5
        found = np.argsort(-weight.max(axis=1), kind="stable")[:MAX_PLACES]
        self.places = found[weight[found].any(axis=1)]
        self._jobs = standing[jobs[self.places]]
        self._evidence = [self._weigh(special[:, cell, jobs[cell]]) for cell in self.places]
        self._distance = csgraph.shortest_path(self._graph, unweighted=True, indices=self.places)
        """[place, cell]"""

    def simple_rounds(self) -> Iterator[list[Round]]:
        """One sharing out of the places, with some usual ways to decide at each."""
        if len(self.places):
            shares = self._share_out()
            yield [Round(own, 0, 1, repeat=False) for own in shares]
            yield [Round(own[:1]) for own in shares]
            for test in (0, 1), (1, 1), (2, 1), (2, 2), (3, 2), (4, 2):
                yield [Round(own, *test) for own in shares]

    def varied(self, rounds: list[Round], rng: np.random.Generator) -> list[Round]:
        """With one random change, for a local search."""
        rounds = list(rounds)
        robot = int(rng.integers(len(rounds)))
        own = rounds[robot]
        if rng.random() < 0.35:
            field = str(rng.choice(["act_at", "leave_at"]))
            changed = getattr(own, field) + rng.choice([-2, -1, 1, 2])
            value = int(np.clip(changed, field == "leave_at", MAX_EVIDENCE))
            for index in range(len(rounds)) if rng.random() < 0.4 else [robot]:
                rounds[index] = rounds[index]._replace(**{field: value})  # type: ignore[arg-type]
            return rounds
        shares = [list(one.places) for one in rounds]
        place = int(rng.integers(len(self.places)))
        holder = next((share for share in shares if place in share), [place])
        change = rng.choice(["move", "swap", "drop", "reverse"], p=[0.5, 0.3, 0.1, 0.1])
        if change == "reverse":
            shares[robot].reverse()
        elif change == "swap" and shares[robot]:
            at = int(rng.integers(len(shares[robot])))
            holder[holder.index(place)] = shares[robot][at]
            shares[robot][at] = place
        else:
            holder.remove(place)
            if change != "drop":
                shares[robot].insert(int(rng.integers(len(shares[robot]) + 1)), place)
        return [one._replace(places=tuple(new)) for one, new in zip(rounds, shares, strict=True)]

    def graphs(self, rounds: list[Round]) -> list[PolicyGraph]:
        """A robot cannot tell when it is blocked, so the routes keep out of each other's way.

        Each robot's way to its first place is planned in space and time around those planned
        before it (prioritised planning). Its later legs avoid the others' cells where they can.
        """
        rounds = [
            own._replace(places=tuple(p for p in own.places if self._distance[p, start] < np.inf))
            for own, start in zip(rounds, self._starts, strict=True)
        ]
        way_there = [
            self._distance[own.places[0], start] if own.places else -1
            for own, start in zip(rounds, self._starts, strict=True)
        ]
        steps = int(max(way_there)) + 2 * len(rounds) + 4
        order = np.argsort(way_there, kind="stable")[::-1].tolist()
        for _ in range(MAX_ORDERS):
            legs, blocked = self._legs(rounds, order, steps)
            if not blocked:
                break
            order = list(dict.fromkeys([blocked[0], *order]))
        return [self._graph_of(own, legs[robot]) for robot, own in enumerate(rounds)]

    def _legs(
        self, rounds: list[Round], order: list[int], steps: int
    ) -> tuple[dict[int, list[list[int]]], list[int]]:
        """Each robot's legs, planned in this order, and the robots that found no free way."""
        cost = np.ones(len(self._arrival))
        for own in rounds:
            cost[self.places[list(own.places)]] = SHARED_CELL_COST
        timelines: dict[int, Ints] = {}
        legs = {}
        blocked = []
        for robot in order:
            cells = self.places[list(rounds[robot].places)].tolist() or [self._starts[robot]]
            first = self._first_leg(robot, cells[0], len(cells) == 1, timelines, steps)
            if first is None:
                blocked.append(robot)
                first = self._leg(self._starts[robot], cells[0], cost)
            later = [self._leg(*pair, cost) for pair in itertools.pairwise([*cells, cells[0]])]
            for leg in later:
                cost[leg] = SHARED_CELL_COST
            legs[robot] = [first, *later]
            timelines[robot] = self._timeline(rounds[robot], legs[robot], steps)
        return legs, blocked

    def _weigh(self, needed: Flags) -> Ints:
        """[cell, observation]: its evidence that the facts are among those that need the job."""
        sense = self._tables.sense
        others = ~needed & ~self._tables.goal
        if not (needed.any() and others.any()):
            return np.zeros(sense.shape[1:], np.int64)
        if_needed = np.tensordot(needed / needed.sum(), sense, 1)
        if_not = np.tensordot(others / others.sum(), sense, 1)
        evidence = np.sign(if_needed - if_not) * (np.abs(if_needed - if_not) > INFORMATIVE)
        conclusive = (evidence > 0) & (if_needed > CONCLUSIVE * if_not)
        return np.where(conclusive, 2 * MAX_EVIDENCE, evidence).astype(np.int64)

    def _share_out(self) -> list[tuple[int, ...]]:
        """First places by the least sum of squared distances, so that in a corridor no robot has to
        pass another. Each other place goes to the robot that would be there first.
        """
        distance = self._distance.clip(max=len(self._arrival) ** 2)
        shares: list[list[int]] = [[] for _ in self._starts]
        at = self._starts.copy()
        walked = np.zeros(len(at))
        left = list(range(len(self.places)))
        turns = list(zip(*linear_sum_assignment(distance[:, at] ** 2), strict=True))
        while left:
            if turns:
                place, robot = turns.pop()
            else:
                arrival = walked + distance[left][:, at]
                index, robot = np.unravel_index(arrival.argmin(), arrival.shape)
                place = left[index]
            shares[robot].append(int(place))
            walked[robot] += distance[place, at[robot]] + 2
            at[robot] = self.places[place]
            left.remove(place)
        return [*map(tuple, shares)]

    def _first_leg(
        self, robot: int, goal: int, stays: bool, timelines: dict[int, Ints], steps: int
    ) -> list[int] | None:
        """Its cell at each step, by breadth-first search over cells and steps."""
        cells = len(self._arrival)
        taken = np.zeros((steps + 1, cells), bool)
        taken[1, self._starts[robot + 1 :]] = True  # those have not moved yet when this one does
        for other, timeline in timelines.items():
            taken[np.arange(steps + 1), timeline] = True
            # Robots move in their order, so only a later one can follow right behind another.
            if other > robot:
                taken[np.arange(1, steps + 1), timeline[:-1]] = True
            else:
                taken[np.arange(1, steps), timeline[2:]] = True
        reached = [np.arange(cells) == self._starts[robot]]
        for step in range(1, steps + 1):
            if reached[-1][goal] and not (stays and taken[step:, goal].any()):
                break
            reached.append(reached[-1][self._arrival].any(axis=1) & ~taken[step])
        if not reached[-1][goal]:
            return None
        leg = [goal]
        for earlier in reversed(reached[:-1]):
            beside = self._arrival[leg[-1]]
            leg.append(int(beside[earlier[beside].argmax()]))
        return leg[::-1]

    def _leg(self, start: int, goal: int, cost: Floats) -> list[int]:
        """The cells of the cheapest route, with both ends."""
        if start == goal:
            return [goal]
        self._graph.data = cost[self._graph.indices]
        _, before = csgraph.dijkstra(self._graph, indices=start, return_predecessors=True)
        leg = [goal]
        while leg[-1] != start:
            leg.append(int(before[leg[-1]]))
        return leg[::-1]

    def _timeline(self, own: Round, legs: list[list[int]], steps: int) -> Ints:
        """Its cell at each step, if it finds nothing to do at any place."""
        waits = own.leave_at - 1 if own.act_at else 1
        cells = list(legs[0])
        for leg in legs[1 : None if own.repeat else -1] * (steps if own.repeat else 1):
            if len(cells) > steps:
                break
            cells += [leg[0]] * waits + leg[1:]
        return np.array(cells).take(np.arange(steps + 1), mode="clip")

    def _graph_of(self, own: Round, legs: list[list[int]]) -> PolicyGraph:
        """A node is a leg, how far along it the robot is, and the evidence so far.

        Leg 0 leads from the start to the first place, and the last leg back to that place.
        """
        observations = self._tables.sense.shape[2]
        done = (-1, 0, 0)
        no_evidence = np.zeros((len(self._arrival), observations), np.int64)

        def onward(leg: int) -> tuple[int, int, int]:
            if not own.repeat and leg == len(own.places) - 1:
                return done
            return leg % len(own.places) + 1, 0, 0

        def step(node: tuple[int, int, int]) -> tuple[int, list[tuple[int, int, int]]]:
            """Its action, and its successor after each observation."""
            leg, along, evidence = node
            if node == done or (along == len(legs[leg]) - 1 and not own.places):
                return self._stay, [done] * observations
            route = legs[leg]
            weights = no_evidence
            if own.places:
                place = own.places[leg % len(own.places)]
                weights = self._evidence[place]
            if along < len(route) - 1:
                action = self._action(route[along], route[along + 1])
                along += 1
            elif evidence >= own.act_at or not own.act_at or not weights[route[-1]].any():
                return int(self._jobs[place]), [onward(leg)] * observations
            elif evidence <= -own.leave_at and len(own.places) > 1:
                return step(onward(leg))
            else:
                action = self._stay
            after = (evidence + weights[route[along]]).clip(-own.leave_at, own.act_at)
            if along < len(route) - 1 and not weights[route[along + 1]].any():
                after[:] = 0  # it was about another matter, or would only add nodes
            return action, [(leg, along, one) for one in after.tolist()]

        number = {(0, 0, 0): 0}
        nodes = list(number)
        actions = []
        successors = []
        for node in nodes:  # the list grows meanwhile
            action, following = step(node)
            for new in dict.fromkeys(one for one in following if one not in number):
                number[new] = len(nodes)
                nodes.append(new)
            actions.append(action)
            successors.append([number[one] for one in following])
        return PolicyGraph(np.array(actions), np.array(successors))

    def _action(self, cell: int, next_cell: int) -> int:
        return self._stay if cell == next_cell else int((self._arrival[cell] == next_cell).argmax())
