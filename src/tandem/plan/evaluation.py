"""What a team policy is worth, beside what simple policies earn."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.bounds.mdp import upper_bound
from tandem.plan.load import ProblemSource, load_problem
from tandem.plan.model import Model
from tandem.plan.policy import TeamPolicy, read_policy
from tandem.plan.policy_graph import team_policy
from tandem.plan.problem import Floats, Problem, checked_discount, steps_that_matter
from tandem.plan.progress import Solution
from tandem.plan.sampling import rollouts
from tandem.plan.sampling.simple_plans import SimplePlan, best_simple_plan, doing_nothing
from tandem.plan.simulation import Capabilities, returns
from tandem.plan.tabular.exact import Chain, require_complete
from tandem.util.user_code import UserCode

EPISODES = 100_000  # section IV.A
CHECKING_STEPS = 2_000_000  # where the sample only checks an exact value
AGENT_STEPS = 300_000_000
SLOW_STEPS = 300_000  # of a simulator or a policy that is stepped in Python
BASELINE_SHARE = 0.2  # each baseline gets this share of the episodes, and of the time
SAMPLING_SECONDS = 10.0  # unless a time or a number of episodes is given
FIRST_BATCH = 2  # episodes
MIN_EXACT_SECONDS = 3.0  # an exact value may take this long, however short the time
UNSAMPLED_TAIL = 1e-6  # the share of an infinite horizon's discounted weight that is not sampled
PROOF_TOLERANCE = 1e-7  # a gap of this share of the value is rounding

PolicyFunction = Callable[..., object]
"""From some of `observation`, `agent`, `step` and `memory`, by name, to one robot's action."""
Policy = TeamPolicy | PolicyFunction
Play = Callable[[int, np.random.Generator], Floats]
"""Samples the returns of so many episodes."""


@dataclass(frozen=True)
class Sample:
    """The returns of some episodes."""

    mean: float
    deviation: float
    episodes: int

    @classmethod
    def of(cls, returns: Floats) -> Self:
        return cls(float(returns.mean()), float(returns.std(ddof=1)), len(returns))

    @property
    def margin(self) -> float:
        """Half the width of `interval`."""
        return float(stdtrit(self.episodes - 1, 0.975)) * self.deviation / self.episodes**0.5

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true mean 95 times in 100."""
        return self.mean - self.margin, self.mean + self.margin


class Baseline(NamedTuple):
    description: str
    value: float
    margin: float  # half the width of its 95% interval, or 0 if it is exact

    def lead_over(self, other: "Baseline") -> float:
        """How much more this earns, or 0 if sampling or rounding could explain the difference."""
        noise = math.hypot(self.margin, other.margin) + PROOF_TOLERANCE * abs(self.value)
        return lead if abs(lead := self.value - other.value) > noise else 0.0


class Baselines(NamedTuple):
    nothing: Baseline
    random: Baseline | None  # None where the problem cannot be stepped
    simple: Baseline  # the best simple plan

    @property
    def best(self) -> Baseline:
        return max(filter(None, reversed(self)), key=lambda baseline: baseline.value)


@dataclass(frozen=True)
class Evaluation:
    horizon: int | None  # None is infinite
    discount: float
    sample: Sample
    exact: float | None
    upper_bound: float | None
    why_sampled: str | None = None  # where there is no exact value
    baselines: Baselines | None = None

    @property
    def value(self) -> float:
        return self.sample.mean if self.exact is None else self.exact

    @property
    def margin(self) -> float:
        """Half the width of the value's 95% interval, or 0 if it is exact."""
        return self.sample.margin if self.exact is None else 0.0

    @property
    def gap(self) -> float | None:
        """The most that a better policy could add."""
        return None if self.upper_bound is None else max(0.0, self.upper_bound - self.value)

    @property
    def optimal(self) -> bool:
        """Whether it is proved that no policy is better."""
        if self.exact is None or self.gap is None:
            return False
        return self.gap <= PROOF_TOLERANCE * abs(self.exact)

    def lead_over(self, other: Baseline) -> float:
        return Baseline("", self.value, self.margin).lead_over(other)


def evaluate(
    problem: ProblemSource,
    policy: TeamPolicy | Solution | PolicyFunction | Path | str,
    horizon: int | Literal["own"] | None = "own",
    discount: float | None = None,
    episodes: int | None = None,
    seed: int = 0,
    bound: float | None = None,
    *,
    seconds: float | None = None,
    transfer: bool = False,
    baselines: bool = True,
) -> Evaluation:
    """As `tandem plan eval`. `policy` may also be a policy file, or a function as FILE.py:NAME.

    A `horizon` of None is infinite. With none given, the horizon and the discount are the policy's.
    A file that was made for another problem is refused, unless `transfer` is set. `bound` is a
    solver's, in place of the fully observed one. Sampling ends within about `seconds`, unless a
    number of `episodes` is given.
    """
    problem = load_problem(problem)
    limits.check_seconds(seconds)
    if episodes is not None:
        limits.check_episodes(episodes)
    if isinstance(policy, Solution):
        if horizon == "own" and discount is None and bound is None and not transfer:
            bound = policy.upper_bound if policy.policy.fingerprint == problem.fingerprint else None
        policy = policy.policy
    from_file = isinstance(policy, Path | str)
    with _opened(policy) as policy:
        if from_file and isinstance(policy, TeamPolicy) and discount is None:
            discount = policy.discount
        steps, discount = _horizon_and_discount(problem, policy, horizon, discount)
        if from_file and isinstance(policy, TeamPolicy):
            policy.check(problem, steps, transfer)
        if bound is None:
            with suppress(limits.TooLargeError):
                bound = upper_bound(problem.tabulate(), steps, discount)
        scorer = Scorer(problem, steps, discount, seed)
        share = 1 - len(Baselines._fields) * BASELINE_SHARE if baselines else 1
        found = scorer.score(policy, episodes, seconds and share * seconds)
        beside = scorer.baselines(found, seconds) if baselines else None
    return replace(found, upper_bound=bound, baselines=beside)


def exact_value(
    model: Model,
    policy: TeamPolicy,
    horizon: int | None,
    discount: float,
    seconds: float = math.inf,
) -> float:
    """Raises `TooLargeError` if it does not fit in memory, or in `seconds`."""
    chain = Chain(model, policy.arrays(model), seconds)
    if horizon is None:
        return chain.endless_value(discount, [len(agent.nodes) for agent in policy.agents])
    return chain.value(horizon, discount)


def _horizon_and_discount(
    problem: Problem, policy: object, horizon: int | Literal["own"] | None, discount: float | None
) -> tuple[int | None, float]:
    if not (isinstance(policy, TeamPolicy) or callable(policy)):
        raise TandemError(
            f"the policy is a {type(policy).__name__}; give a TeamPolicy, its file or a function"
        )
    if horizon == "own":
        horizon = None
        if isinstance(policy, TeamPolicy):
            horizon = policy.steps()
            discount = policy.discount if discount is None else discount
        if horizon is None and (problem.discount if discount is None else discount) == 1:
            raise TandemError("the policy names no horizon and never ends; give --horizon")
    return horizon, checked_discount(problem, horizon, discount)


@contextmanager
def _opened(policy: Policy | Path | str) -> Iterator[Policy]:
    """The policy itself. A fault within the block is put down to its file, if it has one."""
    if not isinstance(policy, Path | str):
        yield policy
    elif code := UserCode.named(str(policy)):
        function = code.load()
        with code.blamed():
            yield function
    else:
        team = read_policy(policy)
        try:
            yield team
        except TandemError as error:
            raise TandemError(f"{policy}: {error}") from error


class Scorer:
    """Values policies for one problem, exactly where it can, and by sampling."""

    def __init__(self, problem: Problem, horizon: int | None, discount: float, seed: int) -> None:
        self._problem = problem
        self._horizon = horizon
        self._discount = discount
        self._seed = seed
        self.steps = steps_that_matter(horizon, discount, UNSAMPLED_TAIL)

    def score(self, policy: Policy, episodes: int | None, seconds: float | None) -> Evaluation:
        problem = self._problem
        began = time.monotonic()
        play = self._play(policy)
        exact, why_sampled = self._exact(policy, seconds)
        if exact is None and isinstance(policy, TeamPolicy) and not policy.has_networks:
            require_complete(problem, policy.arrays(problem), self.steps)
        if episodes:
            sample = self._sample(play, episodes, None)
        else:
            steps = AGENT_STEPS // len(problem.actions) if exact is None else CHECKING_STEPS
            if Capabilities.of(problem).slow or not isinstance(policy, TeamPolicy):
                steps = SLOW_STEPS
            left = SAMPLING_SECONDS if seconds is None else began + seconds - time.monotonic()
            sample = self._sample(play, min(EPISODES, steps // self.steps), left)
        return Evaluation(self._horizon, self._discount, sample, exact, None, why_sampled)

    def baselines(self, beside: Evaluation, seconds: float | None) -> Baselines:
        problem = self._problem
        most = beside.sample.episodes
        episodes = max(int(BASELINE_SHARE * most), min(most, 1000))
        seconds = BASELINE_SHARE * (seconds or SAMPLING_SECONDS)
        random = None
        with suppress(limits.TooLargeError):
            play = self._play_actor(rollouts.random_actor(problem))
            sample = self._sample(play, episodes, seconds)
            random = Baseline("acting at random", sample.mean, sample.margin)
        nothing = self.simple(doing_nothing(problem), episodes, seconds)
        plan = best_simple_plan(problem, self._horizon, self._discount, self._seed)
        same = plan.description == nothing.description
        simple = nothing if same else self.simple(plan, episodes, seconds)
        return Baselines(nothing, random, max(simple, nothing, key=lambda one: one.value))

    def simple(self, plan: SimplePlan, episodes: int, seconds: float | None) -> Baseline:
        policy = team_policy(self._problem, "simple", self._horizon, self._discount, plan.graphs)
        return self.quickly(plan.description, policy, episodes, seconds)

    def quickly(
        self, description: str, policy: TeamPolicy, episodes: int, seconds: float | None
    ) -> Baseline:
        """Exactly if that can be done, and only else by sampling."""
        exact, _ = self._exact(policy, seconds)
        if exact is not None:
            return Baseline(description, exact, 0.0)
        sample = self._sample(self._play(policy), episodes, seconds)
        return Baseline(description, sample.mean, sample.margin)

    def _exact(self, policy: Policy, seconds: float | None) -> tuple[float | None, str | None]:
        """The exact value, or else why there is none."""
        if not isinstance(policy, TeamPolicy):
            return None, "the policy is a function"
        if policy.has_networks:
            return None, "the policy is a network"
        allowed = max(MIN_EXACT_SECONDS, seconds or math.inf)
        try:
            model = self._problem.tabulate()
            return exact_value(model, policy, self._horizon, self._discount, allowed), None
        except limits.TooLargeError as error:
            return None, str(error)

    def _play(self, policy: Policy) -> Play:
        problem = self._problem
        if not isinstance(policy, TeamPolicy):
            return self._play_actor(rollouts.FunctionActor(problem, policy))
        if not policy.has_networks:
            return partial(returns, problem, policy.arrays(problem), self.steps, self._discount)
        policy.check(problem, self._horizon, transfer=True)
        if [own.variables for own in policy.agents] != rollouts.stepper(problem).variables:
            raise TandemError(f"the networks read other observations than {problem.name} gives")
        return self._play_actor(rollouts.network_actor(policy.agents))

    def _play_actor(self, actor: rollouts.Actor) -> Play:
        return partial(rollouts.actor_returns, self._problem, actor, self.steps, self._discount)

    def _sample(self, play: Play, episodes: int, seconds: float | None) -> Sample:
        """In ever larger batches, for as long as the next one should end within `seconds`."""
        rng = np.random.default_rng(self._seed)
        if seconds is None:
            return Sample.of(play(episodes, rng).ravel())
        found = play(FIRST_BATCH, rng).ravel()  # it may compile, so the clock starts after it
        deadline = time.monotonic() + seconds
        size = min(4 * FIRST_BATCH, episodes - FIRST_BATCH)
        while size > 0:
            began = time.monotonic()
            found = np.append(found, play(size, rng))
            now = time.monotonic()
            affordable = size * (deadline - now) / max(now - began, 1e-9)
            size = int(min(4 * size, episodes - len(found), affordable))
        return Sample.of(found)
