"""Sharing places out among the robots, and putting them in order, by simulated annealing."""

import itertools
import math
import random
from collections.abc import Callable, Sequence

from tandem.plan.problem import Floats

MOVES_PER_PLACE = 4000
FIRST_TEMPERATURE, LAST_TEMPERATURE = 0.1, 0.001
"""As shares of the first cost."""
LAST_ARRIVAL_WEIGHT = 0.25
"""Beside the mean arrival, since in a search the worst case matters too."""

Tours = list[list[int]]
"""Each robot's places, in order."""


def quickest_arrivals(trips: Floats, weights: dict[int, float], visit: float) -> Tours:
    """Reach the places in `weights` soon, and the weightier sooner (the travelling repairman).

    `trips` are as a problem's `trip_seconds`, and `visit` is the seconds spent at each place.
    """
    seconds = trips.tolist()
    starts = trips.shape[1]
    total = sum(weights.values())

    def mean_and_last(robot: int, tour: Sequence[int]) -> tuple[float, float]:
        now = mean = 0.0
        for here, there in itertools.pairwise([starts + robot, *tour]):
            now += seconds[here][there] + visit
            mean += weights[there] * now / total
        return mean, LAST_ARRIVAL_WEIGHT * now

    return _annealed(nearest_first(trips, list(weights)), mean_and_last)


def shortest_rounds(trips: Floats, places: Sequence[int], visit: float) -> Tours:
    """Closed rounds, with the least sum over the places of the time between two visits."""
    seconds = trips.tolist()
    starts = trips.shape[1]

    def waiting(robot: int, tour: Sequence[int]) -> tuple[float, float]:
        if not tour:
            return 0.0, 0.0
        lap = sum(seconds[a][b] + visit for a, b in itertools.pairwise([*tour, tour[0]]))
        return len(tour) * lap + seconds[starts + robot][tour[0]], 0.0

    return _annealed(nearest_first(trips, places), waiting)


def nearest_first(trips: Floats, places: Sequence[int]) -> Tours:
    """Again and again, the robot that can first reach an unvisited place takes it."""
    at = list(range(trips.shape[1], len(trips)))
    clocks = [0.0] * len(at)
    tours: Tours = [[] for _ in at]
    left = set(places)
    while left:
        pairs = itertools.product(range(len(at)), left)
        arrival, robot, place = min((clocks[r] + trips[at[r], p], r, p) for r, p in pairs)
        clocks[robot] = arrival
        at[robot] = place
        tours[robot].append(place)
        left.remove(place)
    return tours


def _annealed(tours: Tours, score: Callable[[int, Sequence[int]], tuple[float, float]]) -> Tours:
    """The cost is the sum of the robots' first scores, plus the greatest of their second."""

    def cost(scores: Sequence[tuple[float, float]]) -> float:
        summed, greatest = zip(*scores, strict=True)
        return sum(summed) + max(greatest)

    rng = random.Random(0)
    scores = [score(robot, tour) for robot, tour in enumerate(tours)]
    first = present = least = cost(scores)
    best = tours
    moves = MOVES_PER_PLACE * sum(map(len, tours))
    for move in range(moves):
        share = FIRST_TEMPERATURE * (LAST_TEMPERATURE / FIRST_TEMPERATURE) ** (move / moves)
        trial, trial_scores = list(tours), list(scores)
        for robot, tour in _changed(tours, rng).items():
            trial[robot] = tour
            trial_scores[robot] = score(robot, tour)
        if (tried := cost(trial_scores)) < present + first * share * rng.expovariate(math.e):
            tours, scores, present = trial, trial_scores, tried
            if present < least:
                best, least = tours, present
    return best


def _changed(tours: Tours, rng: random.Random) -> dict[int, list[int]]:
    """Exchange a stretch of one tour with one of another, or move one within its tour."""

    def cut(tour: list[int]) -> tuple[list[int], list[int], list[int]]:
        start, end = sorted(rng.choices(range(len(tour) + 1), k=2))
        return tour[:start], tour[start:end][:: rng.choice((1, -1))], tour[end:]

    one, other = rng.choices(range(len(tours)), k=2)
    head, stretch, tail = cut(tours[one])
    if one == other:
        rest = head + tail
        at = rng.choice((len(head), rng.randint(0, len(rest))))
        return {one: rest[:at] + stretch + rest[at:]}
    other_head, other_stretch, other_tail = cut(tours[other])
    return {one: head + other_stretch + tail, other: other_head + stretch + other_tail}
