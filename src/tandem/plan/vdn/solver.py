"""The vdn solver: rounds of exploring and replaying."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from tandem.plan.problem import Problem
from tandem.plan.progress import Budget, Solution
from tandem.plan.sampling.shared_network import Checkpoints, TeamInputs
from tandem.plan.simulation import operations
from tandem.plan.vdn.learner import Learner

ROUND_STEPS = 800  # of new episodes in each round
REPLAYS = 10  # of each step, on average
LEARNING_RATE = 2e-3  # for half of the time, after which it falls to a twentieth
EPSILON = 0.02  # the probability of a uniform action, once it has fallen from 1
EXPLORING_SHARE = 0.1  # of the time, in which it falls
MAX_EXPLORING_STEPS = 40_000
EXPLORING_RANDOMNESS = 0.6  # see `Learner.explore`
FINAL_RANDOMNESS = (0.0, 0.3, 0.6)  # the best is kept; some frees robots that block each other


def search(
    problem: Problem, horizon: int | None, discount: float, budget: Budget, memory: int | None
) -> Solution:
    team = TeamInputs(problem, horizon, discount, memory)
    learner = Learner(team, np.random.default_rng(budget.seed))
    checkpoints = Checkpoints(team, budget)
    with threadpool_limits(1):  # more threads are slower on matrices this small
        checkpoints.progress.run(lambda _: _train(team, learner, checkpoints), 1, 1)
    return checkpoints.solution("vdn")


def _train(team: TeamInputs, learner: Learner, checkpoints: Checkpoints) -> None:
    progress = checkpoints.progress
    episodes = math.ceil(ROUND_STEPS / team.steps)
    sampled = learner.explore(2 * episodes, epsilon=1, randomness=0)
    learner.standardise()
    to_replay = 0
    while not progress.stopped:
        gone = checkpoints.gone
        explored = max(gone / EXPLORING_SHARE, sampled / MAX_EXPLORING_STEPS)
        new = learner.explore(episodes, max(EPSILON, 1 - explored), EXPLORING_RANDOMNESS)
        progress.count(operations(team.problem, episodes, math.ceil(new / episodes)))
        sampled += new
        to_replay += REPLAYS * new
        while to_replay > 0 and not progress.stopped:
            replayed = learner.replay(LEARNING_RATE * float(np.clip(2.05 - 2 * gone, 0.05, 1)))
            progress.count(replayed * learner.operations_per_step)
            to_replay -= max(replayed, 1)
        if checkpoints.due and not progress.stopped:
            checkpoints.test(learner.policies(randomness=0))
    if checkpoints.due:
        checkpoints.test(*map(learner.policies, FINAL_RANDOMNESS))
