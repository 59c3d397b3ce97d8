"""One run of the evolution strategy (sections III.B and III.D)."""

from collections.abc import Callable

import numpy as np

from tandem.plan.es.encoding import Decisions, Encoding, VariableEncoding
from tandem.plan.problem import Floats

# The paper names recombination and mutation, and gives no rules for them or for selection.
PARENT_SHARE = 1 / 3
WEAKEST_MUTATION = 0.03
REMEMBERED_SCORES = 100_000


class Evolution:
    """A population and its archive. `fitness` scores chromosomes' decisions, always alike."""

    def __init__(
        self,
        encoding: Encoding | VariableEncoding,
        fitness: Callable[[Decisions], Floats],
        population: int,
        archive: int,
        rng: np.random.Generator,
    ) -> None:
        self._encoding = encoding
        self._fitness = fitness
        self._rng = rng
        self._population = encoding.random(population, rng)
        self._archive_size = archive
        self._archive: dict[float, Decisions] = {}  # by fitness, so that copies count once
        self._scored: dict[int, float] = {}  # by a hash of the decisions

    @property
    def best_fitness(self) -> float:
        return max(self._archive, default=-np.inf)

    @property
    def archive(self) -> Decisions:
        """The decisions of the fittest chromosomes so far, best first. They do not breed."""
        return np.array([self._archive[score] for score in sorted(self._archive, reverse=True)])

    def step(self) -> None:
        """Score one generation, and breed the next."""
        decisions = self._encoding.decide(self._population)
        # Of chromosomes that score the same, only the last may breed. Otherwise copies of
        # "never move" fill the population before any pair of robots has found the box.
        index_of = {score: index for index, score in enumerate(self._scores(decisions))}
        scores = sorted(index_of, reverse=True)
        self._archive |= {score: decisions[index_of[score]] for score in scores}
        for score in sorted(self._archive)[: -self._archive_size]:
            del self._archive[score]

        fittest = scores[: round(PARENT_SHARE * len(self._population))]
        parents = self._population[[index_of[score] for score in fittest]]
        self._population = self._mutate(self._recombine(parents))
        self._population[0] = parents[0]

    def _scores(self, decisions: Decisions) -> list[float]:
        """Most children decide as some ancestor did, and need not be scored again."""
        if len(self._scored) > REMEMBERED_SCORES:
            self._scored.clear()
        keys = [hash(own.tobytes()) for own in decisions]
        if new := {key: index for index, key in enumerate(keys) if key not in self._scored}:
            scores = self._fitness(decisions[list(new.values())])
            self._scored.update(zip(new, scores.tolist(), strict=True))
        return [self._scored[key] for key in keys]

    def _recombine(self, parents: Floats) -> Floats:
        """Each child takes each network whole from one of its two parents."""
        rng = self._rng
        children = len(self._population)
        sizes = self._encoding.network_sizes
        mother, father = parents[rng.integers(len(parents), size=(2, children))]
        from_mother = (rng.random((children, len(sizes))) < 0.5).repeat(sizes, axis=1)
        return np.where(from_mother, mother, father)

    def _mutate(self, children: Floats) -> Floats:
        """Blend each child with Gaussian noise, by a log-uniform strength from slight to total.

        The blend keeps the weights' variance, so the sigmoids never saturate for good.
        """
        strength = WEAKEST_MUTATION ** self._rng.random((len(children), 1))
        noise = self._encoding.random(len(children), self._rng)
        return np.sqrt(1 - strength**2) * children + strength * noise
