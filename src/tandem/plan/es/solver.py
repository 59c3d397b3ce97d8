"""The paper's experiment: several runs, their stopping rules, and the choice of the best policy."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from tandem.plan import limits
from tandem.plan.es.encoding import Encoding
from tandem.plan.es.evolution import Evolution
from tandem.plan.evaluation import EPISODES
from tandem.plan.policy import TeamPolicy
from tandem.plan.problem import Floats, Ints, Problem, checked_discount, steps_that_matter
from tandem.plan.progress import AT_TARGET, Progress, Report, Solution
from tandem.plan.sampling.comparison import IGNORED_TAIL
from tandem.plan.simulation import Capabilities, returns
from tandem.settings import Settings
from tandem.util.cores import cores

UNCHANGED = "the fitness stopped changing"
COMPLETE = "ran every generation"
PARTS = 20  # of the last test; it ends after any part if the search is stopped
STEPS_AFTER_STOP = 200_000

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
    decisions: Ints  # of the archive's best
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
    """Evolve a memoryless policy from samples of `problem`. The same seed gives the same policy.

    A run also ends on reaching `target`, the paper's second stopping rule. After `seconds` or on
    Ctrl-C, the best policy so far is returned. Compiling comes first and is not timed.
    """
    discount = checked_discount(problem, horizon, discount)
    steps = steps_that_matter(horizon, discount, IGNORED_TAIL)
    experiment = Experiment(problem, steps, discount, settings or EsSettings(), target, seed)
    experiment.compile()
    progress = Progress(seconds, report)
    threads = 1 if Capabilities.of(problem).slow else threads or cores()
    runs = experiment.evolve(progress, threads)
    values = experiment.compare(runs, progress, threads)
    best = runs[values.argmax()]
    progress.halt(best.stopped)
    agents = [
        experiment.encoding.agent_policy(best.decisions, i) for i in range(len(problem.actions))
    ]
    return EsSolution(
        **vars(progress.finish(TeamPolicy.made_for(problem, "es", horizon, discount, agents))),
        run_values=tuple(values.tolist()),
        generations=tuple(run.generations for run in runs),
    )


class Experiment:
    def __init__(
        self,
        problem: Problem,
        horizon: int,
        discount: float,
        settings: EsSettings,
        target: float | None,
        seed: int,
    ) -> None:
        self.encoding = Encoding(problem, settings.hidden)
        self._problem = problem
        self._horizon = horizon
        self._discount = discount
        self._settings = settings
        self._target = np.inf if target is None else target
        self._retest_seeds, self._final_seeds, *self._run_seeds = np.random.SeedSequence(
            seed
        ).spawn(2 + settings.runs)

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

    def _run(self, seeds: np.random.SeedSequence, progress: Progress) -> Run:
        settings = self._settings
        breeding_seeds, fitness_seeds = seeds.spawn(2)
        evolution = Evolution(
            self.encoding,
            lambda decisions: self._mean_returns(
                decisions, settings.fitness_episodes, fitness_seeds
            ),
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

    def _retest(self, decisions: Ints, progress: Progress) -> Floats:
        """Once the search is stopped, long episodes are cut down in number to end it promptly."""
        episodes = self._settings.retest_episodes
        if progress.stopped:
            episodes = min(episodes, STEPS_AFTER_STOP // self._horizon)
        return self._mean_returns(decisions, episodes, self._retest_seeds)

    def _mean_returns(
        self, decisions: Ints, episodes: int, seeds: np.random.SeedSequence
    ) -> Floats:
        teams, rng = self.encoding.teams(decisions), np.random.default_rng(seeds)
        return returns(self._problem, teams, self._horizon, self._discount, episodes, rng).mean(
            axis=1
        )
