"""Each compiled function beside a few lines of NumPy that say what it computes.

Subroutines run here as plain Python. The solvers' tests check them compiled.
"""

import itertools
from math import prod
from types import SimpleNamespace

import numpy as np
import pytest

from tandem.plan.graph import layers
from tandem.plan.graph.layers import UNSEEN, Layers, Occupancies, Outcomes
from tandem.plan.graph.sweeps import backward, clustering, forward, game, nodes, values
from tandem.plan.graph.sweeps.game import DecisionRules, Game, Payoffs
from tandem.plan.learn.hmm import count_transitions
from tandem.plan.policy_graph import PolicyGraph, teams_of
from tandem.plan.tabular.tables import draw, play

WIDEST, STATES = 5, 4


@pytest.fixture(params=[((3,), (2,)), ((3, 2), (2, 3)), ((2, 3, 2), (2, 1, 3))], ids=str)
def case(request, random_model):
    """A random model, occupancy, rules and next layer, both dense and as kernels take them."""
    actions, observations = request.param
    rng, agents = np.random.default_rng(1), len(actions)
    model = random_model(2, STATES, actions, observations)
    width, future_width = np.array([3, 2, 2][:agents]), np.array([2, 4, 3][:agents])
    occupancy = rng.random((prod(width), STATES)) * (rng.random((prod(width), STATES)) < 0.7)
    occupancy /= occupancy.sum()
    joint_type, state = np.nonzero(occupancy)
    entries = Occupancies(np.uint32(joint_type), np.uint32(state), occupancy[joint_type, state])
    _, [action], [successor] = Layers.empty(model.tables, 1, WIDEST)
    action[:] = rng.integers(np.array(actions)[:, None], size=action.shape)
    successor[:] = rng.integers(future_width[:, None, None], size=successor.shape)
    future = rng.normal(size=(STATES, *future_width))
    return SimpleNamespace(
        rng=rng,
        model=model,
        tables=model.tables,
        agents=np.arange(agents),
        T=model.transition.toarray().reshape(*actions, STATES, STATES),
        O=model.observation.toarray().reshape(*actions, STATES, *observations),
        R=model.reward.reshape(*actions, STATES),
        occupancy=occupancy.reshape(*width, STATES),
        future=future,
        rules=DecisionRules(action, successor),
        game=Game(entries, 0, len(state), width, future.ravel(), future_width),
        outcomes=Outcomes.empty(model.tables),
        types=np.zeros(agents, np.int64),
    )


def outcomes(case, types, joint_action):
    """Each joint observation, its chance over the next state, and the nodes that it leads to."""
    arrival = case.occupancy[types] @ case.T[joint_action]
    for seen in np.ndindex(case.model.observation_counts):
        following = case.rules.successor[case.agents, types, seen]
        yield seen, arrival * case.O[(*joint_action, ..., *seen)], following


def plain_payoffs(case, agent):
    width, actions = case.game.width, case.model.action_counts[agent]
    reward = np.zeros((width[agent], actions))
    mass = np.zeros((*reward.shape, case.model.observation_counts[agent]))
    future = np.zeros((*mass.shape, case.game.future_width[agent]))
    for types, action in itertools.product(np.ndindex(*width), range(actions)):
        joint = tuple(np.where(case.agents == agent, action, case.rules.action[case.agents, types]))
        reward[types[agent], action] += case.occupancy[types] @ case.R[joint]
        for seen, probability, following in outcomes(case, types, joint):
            any_own = (*following[:agent], slice(None), *following[agent + 1 :])
            mass[types[agent], action, seen[agent]] += probability.sum()
            future[types[agent], action, seen[agent]] += probability @ case.future[:, *any_own]
    return reward, mass, future


def filled(case, agent):
    """The compiled payoffs, on sheets that held other numbers, and their size."""
    payoffs = Payoffs(*(part + 7 for part in Payoffs.empty(case.tables, WIDEST)))
    game.fill_payoffs(case.tables, case.game, case.rules, agent, payoffs, case.outcomes, case.types)
    return payoffs, plain_payoffs(case, agent)[2].shape


def sheet_of(payoffs, sheet, size):
    reward, mass, future = (part[sheet][*map(slice, size[: part.ndim - 1])] for part in payoffs)
    return reward, mass, future * (mass > 0)[..., None]


def test_draw(case):
    rows, uniform = case.tables.transition, case.rng.random(STATES)
    plain = (case.T.reshape(-1, STATES)[:STATES].cumsum(axis=1) <= uniform[:, None]).sum(axis=1)
    assert [draw(rows, row, uniform[row]) for row in range(STATES)] == plain.tolist()
    assert rows.sample(np.arange(STATES), uniform).tolist() == plain.tolist()


def test_random_index():
    assert {layers.random_index(3) for _ in range(200)} == {0, 1, 2}


def test_play(case):
    graphs = [PolicyGraph(*own) for own in zip(*case.rules, strict=True)]
    uniform, returns, plain = case.rng.random((1, 5, 2)), np.zeros((1, 1)), 0
    play(case.tables, teams_of(graphs), 0.9, uniform, case.types, returns)
    state, node = np.searchsorted(case.model.start.cumsum(), uniform[0, 0, 0]), 0 * case.agents
    for step, (moving, seeing) in enumerate([*uniform[0, 1:], (0, 0)]):
        joint = tuple(case.rules.action[case.agents, node])
        plain += 0.9**step * case.R[joint][state]
        state = np.searchsorted(case.T[joint][state].cumsum(), moving)
        observed = np.searchsorted(case.O[joint][state].cumsum(), seeing)
        seen = np.unravel_index(observed, case.model.observation_counts)
        node = case.rules.successor[case.agents, node, seen]
    assert returns[0, 0] == pytest.approx(plain)


def test_decode_and_predict(case):
    entries, _, limit, width, *_ = case.game
    end = layers.decode_joint_type(entries.joint_type, 0, limit, width, case.types)
    assert end == (entries.joint_type == entries.joint_type[0]).sum()
    assert tuple(case.types) == np.unravel_index(entries.joint_type[0], width)
    count = layers.predict(case.tables, 0, entries, 0, end, case.outcomes)
    state, observed, probability = (part[:count] for part in case.outcomes[:3])
    plain = np.array([own for _, own, _ in outcomes(case, tuple(case.types), (0,) * len(width))])
    assert count == np.count_nonzero(plain)
    assert probability == pytest.approx(plain[observed, state])
    assert not case.outcomes.arriving.any()


def test_fill_payoffs(case):
    for agent in case.agents:
        payoffs, size = filled(case, agent)
        for own, plain in zip(
            sheet_of(payoffs, agent, size), plain_payoffs(case, agent), strict=True
        ):
            assert own == pytest.approx(plain)


def test_best_response(case):
    (payoffs, size), (reward, mass, future) = filled(case, 0), plain_payoffs(case, 0)
    q = reward + future.max(axis=3).sum(axis=2)
    best = np.arange(len(q)), q.argmax(axis=1)
    assert game.best_response(payoffs, 0, size, 0, case.rules) == (
        pytest.approx(q[best].sum()),
        True,
    )
    assert not game.best_response(payoffs, 0, size, 0, case.rules)[1]
    assert (case.rules.action[0, : len(q)] == best[1]).all()
    agreed = case.rules.successor[0, : size[0], : size[2]] == future[best].argmax(axis=2)
    assert agreed[mass[best] > 0].all()


def test_value_nodes(case):
    (payoffs, size), (reward, _, future) = filled(case, 0), plain_payoffs(case, 0)
    out, (action, successor) = np.zeros((WIDEST, 2 * WIDEST)), case.rules
    nodes.value_nodes(payoffs, 0, size, case.rules, 4, out, 1)
    seen = np.arange(size[2])
    onward = future[:, action[0, :4, None], seen, successor[0, :4, : size[2]]].sum(axis=2)
    assert out[: size[0], 1:5] == pytest.approx(reward[:, action[0, :4]] + onward)


@pytest.mark.parametrize(
    ("old", "room", "min_gain"), [(0, 2, 0.0), (2, 5, 0.4), (3, 1, 0.0), (0, 1, 9.0)]
)
def test_choose_nodes(old, room, min_gain):
    value = np.random.default_rng(old + room).normal(size=(6, old + 6))
    kept = list(range(old + 6))
    while len(kept) > max(old, 1):
        earned = [value[:, [k for k in kept if k != new]].max(axis=1).sum() for new in kept[old:]]
        if len(kept) - old <= room and value[:, kept].max(axis=1).sum() - max(earned) > min_gain:
            break
        del kept[old + np.argmax(earned)]
    chosen = [kept[index] for index in value[:, kept].argmax(axis=1)]
    numbers = [*range(old), *dict.fromkeys(node for node in chosen if node >= old)]
    choice = np.zeros((2, 6), np.int32)
    assert (
        nodes.choose_nodes(value, 6, old, room, min_gain, choice, np.ones(12)) == len(numbers) - old
    )
    assert choice[0].tolist() == [*map(numbers.index, chosen)]


def test_sum_payoffs(case):
    payoffs, size = filled(case, 0)
    nodes.sum_payoffs(payoffs, 0, size, np.array([[4, 1, 4]] * 2, np.int32), 4)
    for own, plain in zip(sheet_of(payoffs, -1, size), plain_payoffs(case, 0), strict=True):
        assert own[0] == pytest.approx(plain[[0, 2]].sum(axis=0))


def test_copy_rule(case):
    target = DecisionRules(*(part - 1 for part in case.rules))
    assert [nodes.copy_rule(case.rules, 1, target, 3, 0) for _ in range(2)] == [True, False]
    for own, source in zip(target, case.rules, strict=True):
        assert (own[0, 3] == source[0, 1]).all()


def test_initial_rules(case):
    action, child = (
        case.rules.action,
        np.where(case.rules.successor == 1, UNSEEN, case.rules.successor),
    )
    types = Layers(np.full((1, len(action)), WIDEST), action[None], child[None])
    node_of = case.rng.integers(9, size=(1, *action.shape), dtype=np.int32)
    out = DecisionRules(0 * action, 0 * child)
    backward.initial_rules(types, 0, node_of, 0, case.game.future_width, out)
    assert (out.action == action).all()
    assert (out.successor == node_of[0, case.agents[:, None, None], child.clip(0)]).all()


def test_back_up(case):
    width, possible = case.game.width, np.array([True, False, True, True])
    plain = np.zeros((STATES, *width))
    for node in np.ndindex(*width):
        joint = tuple(case.rules.action[case.agents, node])
        onward = sum(
            case.O[(*joint, ..., *seen)] * case.future[:, *following]
            for seen, _, following in outcomes(case, node, joint)
        )
        plain[:, *node] = 0.9 * possible * (case.R[joint] + case.T[joint] @ onward)
    out = np.zeros(plain.size)
    values.back_up(case.tables, case.rules, width, possible, *case.game[4:], 0.9, out)
    assert out == pytest.approx(plain.ravel())


@pytest.mark.parametrize("floor", [0.0, 0.05])
def test_sparsify(case, floor):
    dense, out = case.occupancy.flatten(), Occupancies.empty(2 + case.occupancy.size)
    light = dense * (dense < floor)
    crossings = np.diff((0.3 * floor + light.cumsum()) // floor, prepend=0) if floor else 0
    plain = dense - light + floor * crossings
    end = forward.sparsify(
        dense, (len(dense) // STATES, STATES), floor, 0.3, out, 2, len(out.state)
    )
    assert (out.joint_type * STATES + out.state)[2:end].tolist() == np.flatnonzero(plain).tolist()
    assert (out.probability[2:end], dense.any()) == (pytest.approx(plain[plain > 0]), False)
    assert (
        forward.sparsify(
            case.occupancy.flatten(), (len(dense) // STATES, STATES), floor, 0.3, out, 0, 3
        )
        <= 3
    )


def test_act_greedily(case):
    width, counts = case.game.width, case.model.action_counts
    gains = np.tensordot(case.occupancy, case.R, (-1, -1))  # [*types, *actions]
    plain = np.zeros_like(case.rules.action)
    for agent in case.agents:
        alone = np.moveaxis(gains, agent, 0).reshape(width[agent], -1, prod(counts)).sum(axis=1)
        plain[agent, : width[agent]] = np.unravel_index(alone.argmax(axis=1), counts)[agent]
    for agent in case.agents:
        beside = np.zeros((width[agent], counts[agent]))
        for types in np.ndindex(*width):
            joint = [*plain[case.agents, types]]
            beside[types[agent]] += gains[*types, *joint[:agent], :, *joint[agent + 1 :]]
        plain[agent, : width[agent]] = beside.argmax(axis=1)
    action = np.zeros_like(plain)
    forward.act_greedily(case.tables, case.game[:4], case.model.reward, action, case.types)
    assert (action == plain).all()


def test_advance(case):
    *_, width, _, next_width = case.game
    work, salt = forward.ForwardBuffers.empty(case.tables, WIDEST), forward.GOLDEN_RATIO_HASH
    work.target[:] = case.rules.successor
    dense, sketch = np.zeros((*next_width, STATES)), np.zeros_like(work.sketch)
    for types in np.ndindex(*width):
        joint = tuple(case.rules.action[case.agents, types])
        for seen, probability, following in outcomes(case, types, joint):
            dense[*following] += probability
            for agent in case.agents:
                others = np.polyval(np.delete(following, agent), WIDEST) * STATES + np.arange(
                    STATES
                )
                bins = (others.astype(int) * salt % 2**32) >> (32 - forward.SKETCH_BITS)
                np.add.at(
                    sketch[agent, types[agent] * work.target.shape[2] + seen[agent]],
                    bins,
                    probability,
                )
    forward.sketch_beliefs(case.tables, case.game[:4], case.rules.action, salt, work)
    forward.advance(case.tables, case.game[:4], case.rules, next_width, work)
    assert work.dense[: dense.size] == pytest.approx(dense.ravel())
    assert work.sketch == pytest.approx(sketch)


@pytest.mark.parametrize("wanted", [1, 4, 8])
def test_cluster(wanted):
    rng = np.random.default_rng(wanted)
    sketch, target = rng.random((1, 8, 3)), rng.integers(2, size=(1, 4, 2), dtype=np.int32)
    sketch[0, 7] = 0
    mass, goal = sketch[0, :7].sum(axis=1), target.ravel()[:7]
    beliefs = sketch[0, :7] / mass[:, None]
    apart = np.where(goal == goal[:, None], np.abs(beliefs - beliefs[:, None]).sum(axis=2), np.inf)
    founders = sorted(
        ((mass * (goal == node)).argmax() for node in set(goal)), key=lambda e: -mass[e]
    )
    while len(founders) < min(wanted, 7):
        founders.append((mass * apart[founders].min(axis=0)).argmax())
    child, node_of = np.zeros_like(target), np.zeros((1, 8), np.int32)
    assert clustering.cluster(sketch[0], target[0], 4, wanted, child[0], node_of[0]) == len(
        founders
    )
    assert child.ravel().tolist() == [*apart[founders].argmin(axis=0), UNSEEN]
    assert (node_of[0, : len(founders)].tolist(), sketch.any()) == (goal[founders].tolist(), False)


def test_count_transitions():
    rng = np.random.default_rng(0)
    probabilities, sequence = rng.random((4, 3, 3)), rng.integers(4, size=(2, 5))
    plain, out = np.zeros_like(probabilities), np.zeros_like(probabilities)
    paths = np.array([(0, *path) for path in np.ndindex((3,) * 5)])
    for events in sequence:
        moves = events, paths[:, :-1], paths[:, 1:]
        weight = probabilities[moves].prod(axis=1, keepdims=True)
        np.add.at(plain, moves, weight / weight.sum())
    count_transitions(sequence, probabilities, np.zeros((8, 3)), out)
    assert out == pytest.approx(plain)
