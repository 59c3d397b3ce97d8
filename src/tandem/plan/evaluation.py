"""What a team policy is worth, beside what simple policies earn."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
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
    def interval(self) -> tuple[float, float]:
        """Holds the true mean 95 times in 100."""
        margin = float(stdtrit(self.episodes - 1, 0.975)) * self.deviation / self.episodes**0.5
        return self.mean - margin, self.mean + margin


class Baseline(NamedTuple):
    description: str
    value: float
    margin: float  # half the width of its 95% interval, or 0 if it is exact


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
        return self.sample.interval[1] - self.value if self.exact is None else 0.0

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
        """How much more this earns, or 0 if sampling or rounding could explain the difference."""
        noise = math.hypot(self.margin, other.margin) + PROOF_TOLERANCE * abs(self.value)
        return lead if abs(lead := self.value - other.value) > noise else 0.0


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
    score = partial(_evaluate, problem, episodes=episodes, seed=seed, seconds=seconds, bound=bound)
    if not isinstance(policy, Path | str):
        return score(policy, *_horizon_and_discount(problem, policy, horizon, discount), baselines)
    if code := UserCode.named(str(policy)):
        function = code.load()
        with code.blamed():
            return score(
                function, *_horizon_and_discount(problem, function, horizon, discount), baselines
            )
    team = read_policy(policy)
    try:
        steps, discount = _horizon_and_discount(
            problem, team, horizon, team.discount if discount is None else discount
        )
        team.check(problem, steps, transfer)
        return score(team, steps, discount, baselines)
    except TandemError as error:
        raise TandemError(f"{policy}: {error}") from error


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


def _evaluate(
    problem: Problem,
    policy: TeamPolicy | PolicyFunction,
    horizon: int | None,
    discount: float,
    baselines: bool,
    *,
    episodes: int | None,
    seed: int,
    seconds: float | None,
    bound: float | None,
) -> Evaluation:
    scorer = Scorer(problem, horizon, discount, seed)
    if bound is None:
        with suppress(limits.TooLargeError):
            bound = upper_bound(problem.tabulate(), horizon, discount)
    share = 1 - len(Baselines._fields) * BASELINE_SHARE if baselines else 1
    found = scorer.score(policy, episodes, seconds and share * seconds)
    return replace(
        found, upper_bound=bound, baselines=scorer.baselines(found, seconds) if baselines else None
    )


class Scorer:
    """Values policies for one problem, exactly where it can, and by sampling."""

    def __init__(self, problem: Problem, horizon: int | None, discount: float, seed: int) -> None:
        self._problem = problem
        self._horizon = horizon
        self._discount = discount
        self._seed = seed
        self.steps = steps_that_matter(horizon, discount, UNSAMPLED_TAIL)

    def score(
        self, policy: TeamPolicy | PolicyFunction, episodes: int | None, seconds: float | None
    ) -> Evaluation:
        problem = self._problem
        began = time.monotonic()
        exact = why_sampled = None
        if not isinstance(policy, TeamPolicy):
            why_sampled = "the policy is a function"
            play = self._play_actor(rollouts.FunctionActor(problem, policy))
        elif policy.has_networks:
            why_sampled = "the policy is a network"
            self._check_networks(policy)
            play = self._play_actor(rollouts.network_actor(policy.agents))
        else:
            teams = policy.arrays(problem)
            play = partial(returns, problem, teams, self.steps, self._discount)
            try:
                exact = self._exact(policy, seconds)
            except limits.TooLargeError as error:
                why_sampled = str(error)
                require_complete(problem, teams, self.steps)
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
        episodes = int(
            max(BASELINE_SHARE * beside.sample.episodes, min(beside.sample.episodes, 1000))
        )
        seconds = BASELINE_SHARE * (seconds or SAMPLING_SECONDS)
        random = None
        with suppress(limits.TooLargeError):
            sample = self._sample(
                self._play_actor(rollouts.random_actor(problem)), episodes, seconds
            )
            random = Baseline("acting at random", sample.mean, sample.interval[1] - sample.mean)
        nothing = self.simple(doing_nothing(problem), episodes, seconds)
        plan = best_simple_plan(problem, self._horizon, self._discount, self._seed)
        simple = (
            nothing
            if plan.description == nothing.description
            else self.simple(plan, episodes, seconds)
        )
        return Baselines(nothing, random, max(simple, nothing, key=lambda one: one.value))

    def simple(self, plan: SimplePlan, episodes: int, seconds: float | None) -> Baseline:
        policy = team_policy(self._problem, "simple", self._horizon, self._discount, plan.graphs)
        return self.quickly(plan.description, policy, episodes, seconds)

    def quickly(
        self, description: str, policy: TeamPolicy, episodes: int, seconds: float | None
    ) -> Baseline:
        """Exactly if that can be done, and only else by sampling."""
        if policy.has_networks:
            play = self._play_actor(rollouts.network_actor(policy.agents))
        else:
            with suppress(limits.TooLargeError):
                return Baseline(description, self._exact(policy, seconds), 0.0)
            teams = policy.arrays(self._problem)
            play = partial(returns, self._problem, teams, self.steps, self._discount)
        sample = self._sample(play, episodes, seconds)
        return Baseline(description, sample.mean, sample.interval[1] - sample.mean)

    def _exact(self, policy: TeamPolicy, seconds: float | None) -> float:
        model = self._problem.tabulate()
        allowed = max(MIN_EXACT_SECONDS, seconds or math.inf)
        return exact_value(model, policy, self._horizon, self._discount, allowed)

    def _check_networks(self, policy: TeamPolicy) -> None:
        policy.check(self._problem, self._horizon, transfer=True)
        if [own.variables for own in policy.agents] != rollouts.stepper(self._problem).variables:
            raise TandemError(
                f"the networks read other observations than {self._problem.name} gives"
            )

    def _play_actor(self, actor: rollouts.Actor) -> Callable[[int, np.random.Generator], Floats]:
        return partial(rollouts.actor_returns, self._problem, actor, self.steps, self._discount)

    def _sample(
        self,
        play: Callable[[int, np.random.Generator], Floats],
        episodes: int,
        seconds: float | None,
    ) -> Sample:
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
