import itertools
from math import prod

import numpy as np
import pytest
from scipy.sparse import csr_array

from tandem.plan.dpomdp import parse_model
from tandem.plan.model import Model

# The tiger problem of Nair et al. (2003).
TIGER = """\
agents: 2
discount: 1
values: reward
states: left right
start: uniform
actions:
listen open-left open-right
listen open-left open-right
observations:
hear-left hear-right
hear-left hear-right
T: * : uniform
T: listen listen : identity
O: * : uniform
O: listen listen :
0.7225 0.1275 0.1275 0.0225
0.0225 0.1275 0.1275 0.7225
R: * : * : * : * : -100
R: listen * : * : * : * : -101
R: * listen : * : * : * : -101
R: listen listen : * : * : * : -2
R: open-left open-left : left : * : * : -50
R: open-right open-right : right : * : * : -50
R: open-left open-left : right : * : * : 20
R: open-right open-right : left : * : * : 20
R: listen open-left : right : * : * : 9
R: open-left listen : right : * : * : 9
R: listen open-right : left : * : * : 9
R: open-right listen : left : * : * : 9
"""


@pytest.fixture
def few_episodes(monkeypatch):
    """For environments that are far smaller than the solvers expect."""
    monkeypatch.setattr("tandem.plan.environment.wrapper.SURVEY_STEPS", 500)
    monkeypatch.setattr("tandem.plan.environment.wrapper.RESETS", 64)
    for module in "comparison", "simple_plans":
        monkeypatch.setattr(f"tandem.plan.sampling.{module}.CHEAP", 500_000)


@pytest.fixture
def tiger_text():
    return TIGER


@pytest.fixture
def tiger():
    return parse_model(TIGER, "tiger")


@pytest.fixture(scope="session")
def random_model():
    def make(seed, states, actions, observations, discount=1.0):
        rng = np.random.default_rng(seed)

        def rows(count, width):
            weights = rng.random((count, width)) * (rng.random((count, width)) < 0.6)
            weights[np.arange(count), rng.integers(width, size=count)] += 0.3
            return weights / weights.sum(axis=1, keepdims=True)

        def names(prefix, count):
            return tuple(f"{prefix}{index}" for index in range(count))

        return Model(
            states=names("s", states),
            actions=tuple(names("a", count) for count in actions),
            observations=tuple(names("o", count) for count in observations),
            start=rows(1, states)[0],
            transition=csr_array(rows(prod(actions) * states, states)),
            observation=csr_array(rows(prod(actions) * states, prod(observations))),
            reward=rng.normal(size=(prod(actions), states)),
            discount=discount,
        )

    return make


def _optimum(model, horizon):
    """The plain twin of branch and bound: value every combination of policy trees."""
    states = len(model.states)
    moves = model.transition.toarray().reshape(*model.action_counts, states, states)
    sights = model.observation.toarray().reshape(*moves.shape[:-1], *model.observation_counts)
    values = rewards = model.reward.reshape(*model.action_counts, states)
    for _ in range(horizon - 1):
        trees = [
            np.array([*itertools.product(range(actions), *[range(below)] * seen)]).T
            for actions, seen, below in zip(
                model.action_counts, model.observation_counts, values.shape, strict=False
            )
        ]
        roots = np.ix_(*(own[0] for own in trees))
        onward = sum(
            sights[(*roots, slice(None), *seen)]
            * values[np.ix_(*(own[1 + index] for own, index in zip(trees, seen, strict=True)))]
            for seen in np.ndindex(model.observation_counts)
        )
        values = rewards[roots] + model.discount * np.einsum(
            "...st,...t->...s", moves[roots], onward
        )
    return (values @ model.start).max()


@pytest.fixture
def brute_force():
    return _optimum
