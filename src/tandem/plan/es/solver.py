"""The paper's experiment: several runs, their stopping rules, and the choice of the best policy."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import SeedSequence
from pydantic import Field

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.environment import Environment
from tandem.plan.es.encoding import Decisions, Encoding, VariableEncoding
from tandem.plan.es.evolution import Evolution
from tandem.plan.evaluation import EPISODES
from tandem.plan.policy import TeamPolicy
from tandem.plan.problem import Floats, Problem, checked_discount, steps_that_matter
from tandem.plan.progress import AT_TARGET, Budget, Progress, Report, Solution
from tandem.plan.simulation import Capabilities, operations
from tandem.settings import Settings
from tandem.util.cores import cores

UNCHANGED = "the fitness stopped changing"
COMPLETE = "ran every generation"
PARTS = 20  # of the last test; it ends after any part if the search is stopped
OPERATIONS_AFTER_STOP = 3_000_000
SLOW_STEPS = {"fitness_episodes": 250, "retest_episodes": 2500, "final_episodes": 25_000}
"""Where samples are expensive, the episodes of each kind have at most so many steps in all."""
MIN_SLOW_EPISODES = 4

EpisodeCount = Annotated[int, Field(ge=2, le=limits.MAX_EPISODES)]


class EsSettings(Settings):
    """The paper's figures. It gives none for `hidden`, `fitness_episodes` or `retest_episodes`."""

    population: Annotated[int, Field(ge=6, le=300)] = 30
    archive: Annotated[int, Field(ge=1, le=100)] = 10
    generations: Annotated[int, Field(ge=1, le=1_000_000)] = 2000
    """A run ends after this many, which is the third stopping rule of section III.C."""
    patience: Annotated[int, Field(ge=1)] | None = None
    """The first rule: a run ends when its best fitness stays the same for this many generations."""
    runs: Annotated[int, Field(ge=1, le=100)] = 10
    hidden: Annotated[int, Field(ge=1, le=100)] = 3
    """Hidden units in each network."""
    fitness_episodes: EpisodeCount = 50
    """A run scores every chromosome on the same episodes, so that noise does not rank them."""
    retest_episodes: EpisodeCount = 2000
    """For the archive, when a run ends."""
    final_episodes: EpisodeCount = EPISODES
    """For the runs' winners."""


class Run(NamedTuple):
    decisions: Decisions  # of the archive's best
    generations: int
    stopped: str


@dataclass(frozen=True)
class EsSolution(Solution):
    run_values: tuple[float, ...]  # each winner's sampled value
    generations: tuple[int, ...]  # how many each run took


def solve(
    problem: Problem,
    horizon: int | None,
    discount: float | None = None,
    settings: EsSettings | None = None,
    *,
    seconds: float | None = None,
    target: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    report: Report | None = None,
) -> EsSolution:
    """As `tandem.plan.solving.solve`, with this solver. The same seed gives the same policy."""
    budget = Budget(seconds, target, seed, threads, report)
    return search(problem, horizon, checked_discount(problem, horizon, discount), budget, settings)


def search(
    problem: Problem,
    horizon: int | None,
    discount: float,
    budget: Budget,
    settings: EsSettings | None,
) -> EsSolution:
    """Evolve a policy without memory. A target is the paper's second stopping rule."""
    if budget.repeatable and budget.seconds:
        raise TandemError("es repeats only if it ends by itself; give generations, not seconds")
    steps = steps_that_matter(horizon, discount)
    settings = settings or EsSettings()
    slow = Capabilities.of(problem).slow
    if slow:
        fewer = {
            key: min(getattr(settings, key), max(MIN_SLOW_EPISODES, most // steps))
            for key, most in SLOW_STEPS.items()
            if key not in settings.model_fields_set
        }
        settings = settings.model_copy(update=fewer)
    experiment = Experiment(problem, steps, discount, settings, budget)
    with budget.untimed():
        experiment.compile()
    progress = Progress(budget.seconds_left(), budget.report)
    threads = 1 if slow else budget.threads or cores()
    runs = experiment.evolve(progress, threads)
    values = experiment.compare(runs, progress, threads)
    best = runs[values.argmax()]
    progress.halt(best.stopped)
    agents = experiment.encoding.policies(best.decisions)
    return EsSolution(
        **vars(progress.finish(TeamPolicy.made_for(problem, "es", horizon, discount, agents))),
        run_values=tuple(values.tolist()),
        generations=tuple(run.generations for run in runs),
    )


class Experiment:
    def __init__(
        self, problem: Problem, horizon: int, discount: float, settings: EsSettings, budget: Budget
    ) -> None:
        self.encoding: Encoding | VariableEncoding
        if isinstance(problem, Environment) and not problem.discrete:
            self.encoding = VariableEncoding(problem, settings.hidden)
        else:
            self.encoding = Encoding(problem, settings.hidden)
        self._slow = Capabilities.of(problem).slow
        self._problem = problem
        self._horizon = horizon
        self._discount = discount
        self._settings = settings
        self._target = np.inf if budget.target is None else budget.target
        seeds = SeedSequence(budget.seed).spawn(2 + settings.runs)
        self._retest_seeds, self._final_seeds, *self._run_seeds = seeds

    def compile(self) -> None:
        decisions = self.encoding.decide(self.encoding.random(1, np.random.default_rng(0)))
        self._mean_returns(decisions, 1, self._retest_seeds)

    def evolve(self, progress: Progress, threads: int) -> list[Run]:
        """Every run that began before the search was stopped, and at least one."""
        runs = {}

        def work(index: int) -> None:
            if index == 0 or not progress.stopped:
                runs[index] = self._run(self._run_seeds[index], progress)

        progress.run(work, self._settings.runs, threads)
        return [runs[index] for index in sorted(runs)]

    def compare(self, runs: list[Run], progress: Progress, threads: int) -> Floats:
        """Each winner's mean over the same episodes (section IV.A)."""
        winners = np.array([run.decisions for run in runs])
        episodes = -(-self._settings.final_episodes // PARTS)
        seeds = self._final_seeds.spawn(PARTS)
        means = {}

        def work(part: int) -> None:
            if not progress.stopped:
                means[part] = self._mean_returns(winners, episodes, seeds[part])

        progress.run(work, PARTS, threads)
        if not means:
            return self._retest(winners, progress)
        return np.mean([means[part] for part in sorted(means)], axis=0)

    def _run(self, seeds: SeedSequence, progress: Progress) -> Run:
        settings = self._settings
        breeding_seeds, fitness_seeds = seeds.spawn(2)
        evolution = Evolution(
            self.encoding,
            lambda decisions: self._fitness(decisions, fitness_seeds, progress),
            settings.population,
            settings.archive,
            np.random.default_rng(breeding_seeds),
        )
        generation = 0
        changed_at = 0
        value = -np.inf
        stopped = ""
        while not stopped:
            before = evolution.best_fitness
            evolution.step()
            generation += 1
            if evolution.best_fitness > before:
                # The best fitness is biased upwards, so the value comes from fresh episodes.
                changed_at = generation
                value = self._retest(evolution.archive[:1], progress)[0]
                progress.record(float(value))
            if value >= self._target:
                stopped = AT_TARGET
            elif generation - changed_at == settings.patience:
                stopped = UNCHANGED
            else:
                stopped = COMPLETE if generation == settings.generations else progress.stopped
        archive = evolution.archive
        return Run(archive[self._retest(archive, progress).argmax()], generation, stopped)

    def _fitness(self, decisions: Decisions, seeds: SeedSequence, progress: Progress) -> Floats:
        """A slow problem's generation is cut short when the search stops."""
        episodes = self._settings.fitness_episodes
        if not self._slow:
            return self._mean_returns(decisions, episodes, seeds)
        scores = np.full(len(decisions), -np.inf)
        for index in range(len(decisions)):
            if index == 0 or not progress.stopped:
                [scores[index]] = self._mean_returns(decisions[index : index + 1], episodes, seeds)
        return scores

    def _retest(self, decisions: Decisions, progress: Progress) -> Floats:
        """Once the search is stopped, there are fewer episodes, to end it promptly."""
        episodes = self._settings.retest_episodes
        if progress.stopped:
            work = len(decisions) * operations(self._problem, episodes, self._horizon)
            episodes = math.ceil(episodes * min(1, OPERATIONS_AFTER_STOP / work))
        return self._mean_returns(decisions, episodes, self._retest_seeds)

    def _mean_returns(self, decisions: Decisions, episodes: int, seeds: SeedSequence) -> Floats:
        return self.encoding.mean_returns(decisions, self._horizon, self._discount, episodes, seeds)
