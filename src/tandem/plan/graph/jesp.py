"""Joint equilibrium-based search for policies (JESP; Nair et al. 2003), with restarts.

The agents take turns to play a best response to the others, until none gains.
"""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from tandem.plan.graph.incumbent import Incumbent
from tandem.plan.graph.layers import Candidate, Layers
from tandem.plan.graph.open_loop import OpenLoopPlans, random_cycle
from tandem.plan.graph.responses import BestResponder
from tandem.plan.limits import TooLargeError
from tandem.plan.model import Model
from tandem.plan.policy_graph import PolicyGraph

SUGGESTIONS = 2  # of the problem's own, that are tried
MAX_SUGGESTIONS = 12  # that are looked at, for those narrow enough
MIN_PROGRESS = 0.05  # the share of its gap to the best that a round must close, or else it restarts
MDP_START_SHARE = 0.6  # of new open-loop plans; the others are random cycles
FRESH_START_SHARE = 0.5  # of restarts; the others perturb the best policy


class Jesp:
    """Shared by all threads."""

    def __init__(
        self,
        model: Model,
        steps: int,
        discount: float,
        width: int,
        suggestions: Iterable[list[PolicyGraph]],
    ) -> None:
        self._model = model
        self._steps = steps
        self._discount = discount
        self._width = width
        self._open_loop = OpenLoopPlans(model, steps, discount)
        unrolled = (
            Layers.unrolled(model.tables, steps, graphs)
            for graphs in itertools.islice(suggestions, MAX_SUGGESTIONS)
        )
        fitting = (layers for layers in unrolled if layers.width.max() <= width)
        self._starts = list(itertools.islice(fitting, SUGGESTIONS))
        self._starts += self._open_loop.best()

    def responses(self, incumbent: Incumbent, rng: np.random.Generator) -> Iterator[None]:
        """Yield after each response. End if even a response to open-loop plans is too large."""
        agents = len(self._model.actions)
        span = incumbent.of_reward_span(1)
        responder = BestResponder(
            self._model.tables, self._discount, self._width, rng, incumbent.progress
        )
        while responder.width:
            start, order = self._start(incumbent, rng)
            current = Candidate(-math.inf, start)
            values = [-math.inf] * agents
            try:
                for agent in itertools.cycle(order):
                    gap = max(0, incumbent.best.value - current.value)
                    min_gain = 1e-9 * span + 1e-3 * min(gap, span)
                    found = responder.respond(current.layers, agent, min_gain)
                    current = current.better(found)
                    incumbent.offer(current)
                    values.append(current.value)
                    yield
                    gap = incumbent.best.value - current.value
                    round_gain = values[-1] - values[-1 - agents]
                    if not round_gain > max(MIN_PROGRESS * gap, 1e-6 * span):
                        break
            except TooLargeError:
                responder.width = responder.width // 2 if current.layers.width.max() > 1 else 0
            incumbent.fruitless_restarts += 1

    def _start(self, incumbent: Incumbent, rng: np.random.Generator) -> tuple[Layers, list[int]]:
        """A policy, and the order in which the agents respond."""
        best = incumbent.best
        order = rng.permutation(len(self._model.actions)).tolist()
        from_scratch = rng.random() < FRESH_START_SHARE or best.value == -math.inf
        with incumbent.progress.lock:
            if self._starts:
                return self._starts.pop(0), order
        if rng.random() < MDP_START_SHARE:
            fresh = self._open_loop.from_mdp(rng)
        else:
            fresh = random_cycle(self._model.tables, self._steps, rng)
        if from_scratch:
            return fresh, order
        # The best policy, with the last few agents to respond doing something else for some steps.
        start = best.layers.widened(1)
        steps = rng.random(self._steps) < rng.choice([0.3, 1])
        steps[rng.integers(self._steps)] = True
        for agent in order[-int(rng.integers(1, len(order) + 1)) :]:
            start.action[steps, agent] = fresh.action[steps, agent]
        return start, order
