"""Climbs by best responses in turn, each to an equilibrium, from many kinds of start."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from tandem.plan.limits import TooLargeError
from tandem.plan.model import Model
from tandem.plan.policy_graph import PolicyGraph
from tandem.plan.solvers.graph.blind import BlindPlans, habit
from tandem.plan.solvers.graph.incumbent import Incumbent
from tandem.plan.solvers.graph.layers import Candidate, Layers
from tandem.plan.solvers.graph.responses import Responder

SUGGESTIONS = 2  # of the problem's own, that are tried
PACE = 0.05  # the share of its gap to the best that a climb must close in a round, to go on


class Equilibria:
    """What the threads share."""

    def __init__(
        self,
        model: Model,
        steps: int,
        discount: float,
        width: int,
        suggestions: Iterable[list[PolicyGraph]],
    ) -> None:
        self._model, self._steps, self._discount, self._width = model, steps, discount, width
        self._blind = BlindPlans(model, steps, discount)
        unrolled = (Layers.unrolled(model.tables, steps, graphs) for graphs in suggestions)
        self._starts = [layers for layers in unrolled if layers.width.max() <= width][:SUGGESTIONS]
        self._starts += self._blind.best()

    def responses(self, incumbent: Incumbent, rng: np.random.Generator) -> Iterator[None]:
        """Yields after each. It ends if even responses to plain sequences of actions do not fit."""
        agents = len(self._model.actions)
        responder = Responder(
            self._model.tables, self._discount, self._width, rng, incumbent.progress
        )
        while responder.width:
            start, order = self._start(incumbent, rng)
            current, values = Candidate(-math.inf, start), [-math.inf] * agents
            try:
                for agent in itertools.cycle(order):
                    gap = max(0, incumbent.best.value - current.value)
                    price = incumbent.slight(1e-9) + 1e-3 * min(gap, incumbent.slight(1))
                    found = responder.respond(current.layers, agent, price)
                    current = max(current, found, key=lambda candidate: candidate.value)
                    incumbent.offer(current)
                    values.append(current.value)
                    yield
                    gap = incumbent.best.value - current.value
                    if not values[-1] - values[-1 - agents] > max(
                        PACE * gap, incumbent.slight(1e-6)
                    ):
                        break
            except TooLargeError:
                responder.width = responder.width // 2 if current.layers.width.max() > 1 else 0
            incumbent.quiet_climbs += 1

    def _start(self, incumbent: Incumbent, rng: np.random.Generator) -> tuple[Layers, list[int]]:
        """A policy, and the order in which the agents respond."""
        best, order, kind = (
            incumbent.best,
            rng.permutation(len(self._model.actions)).tolist(),
            rng.random(),
        )
        with incumbent.progress.lock:
            if self._starts:
                return self._starts.pop(0), order
        informed = rng.random() < 0.6
        fresh = (
            self._blind.informed(rng) if informed else habit(self._model.tables, self._steps, rng)
        )
        if kind < 0.5 or best.value == -math.inf:
            return fresh, order
        # The best policy, with the last few agents to respond doing something else for some steps.
        start = best.layers.widened(1)
        steps = rng.random(self._steps) < rng.choice([0.3, 1])
        steps[rng.integers(self._steps)] = True
        for agent in order[-int(rng.integers(1, len(order) + 1)) :]:
            start.action[steps, agent] = fresh.action[steps, agent]
        return start, order
