"""A hidden Markov model in which each sight has a few clones, fitted by expectation maximisation.

The clones of a sight stand for the different states of the world that look like it.
"""

import numpy as np
from scipy.sparse import csr_array

from tandem.plan.compiled import kernel
from tandem.plan.model import Model
from tandem.plan.problem import Floats, Ints, Problem
from tandem.plan.progress import Progress
from tandem.plan.solvers.graph.chain import distinct
from tandem.plan.solvers.learn.events import LAST, Events

BATCH_STEPS = 20_000
QUICK_UPDATES, FULL_UPDATES = 150, 6
MEMORY = 0.7  # how much of the counts a quick update keeps
NEGLIGIBLE = 2e-3  # a rarer move is left out of the tables
SECONDS = 1.5e-9  # for each step and pair of clones, on one core of a server


def fit(events: Events, clones: int, rng: np.random.Generator, progress: Progress) -> Floats:
    """The expected counts, [event, clone, next clone]. Updates from a few episodes come first."""
    episodes, steps = events.sequence.shape
    _, context = distinct(
        np.column_stack([events.before, events.joint_action, events.after == LAST])
    )
    frequency = np.bincount(events.sequence.ravel())[:, None, None] / clones**2
    if clones == 1:
        return frequency
    # Clones that tend to last can carry what was seen long ago, and are hard to find by chance.
    shape = len(context), clones, clones
    counts = frequency * (rng.exponential(size=shape) + rng.choice([0, clones]) * np.eye(clones))
    size, messages = (
        min(episodes, max(1, BATCH_STEPS // steps, 5 * len(context) // steps)),
        np.empty((steps + 3, clones)),
    )
    for update in range(QUICK_UPDATES + FULL_UPDATES):
        quick = update < QUICK_UPDATES
        chosen = events.sequence[rng.integers(episodes, size=size)] if quick else events.sequence
        chances = counts + 1e-6 * frequency
        totals = csr_array((np.ones(len(context)), (context, range(len(context))))) @ chances.sum(
            axis=2
        )
        chances /= totals[context][..., None]
        expected = np.zeros(shape)
        count_moves(chosen, chances, messages, expected)
        counts = MEMORY * counts + (1 - MEMORY) * episodes / size * expected if quick else expected
        progress.count(SECONDS * (clones**2 + 20) * (chosen.size + 5 * len(context)))
        if progress.stopped:
            break
    return counts


@kernel
def count_moves(sequence: Ints, chances: Floats, messages: Floats, out: Floats) -> None:
    """Add to `out` how often each move is expected to have been made (forward-backward).

    Episodes begin in clone 0. `messages` has a row for each step, and three more.
    """
    (episodes, steps), clones = sequence.shape, chances.shape[1]
    later, earlier = steps + 1, steps + 2
    for episode in range(episodes):
        for clone in range(clones):
            messages[0, clone], messages[later, clone] = clone == 0, 1.0
        for step in range(steps):
            event, total = np.uint64(sequence[episode, step]), 0.0
            for after in range(clones):
                messages[step + 1, after] = 0.0
            for clone in range(clones):
                weight = messages[step, clone]
                for after in range(clones if weight > 1e-9 else 0):
                    messages[step + 1, after] += weight * chances[event, clone, after]
            for after in range(clones):
                total += messages[step + 1, after]
            for after in range(clones):
                messages[step + 1, after] /= total
        for step in range(steps - 1, -1, -1):
            event, total = np.uint64(sequence[episode, step]), 0.0
            for clone in range(clones):
                onward = 0.0
                for after in range(clones if messages[step, clone] > 1e-9 else 0):
                    onward += chances[event, clone, after] * messages[later, after]
                messages[earlier, clone] = onward
                total += messages[step, clone] * onward
            for clone in range(clones):
                weight = messages[step, clone] / total
                for after in range(clones if messages[step, clone] > 1e-9 else 0):
                    out[event, clone, after] += (
                        weight * chances[event, clone, after] * messages[later, after]
                    )
            for clone in range(clones):
                messages[later, clone] = messages[earlier, clone] / total


def model_of(problem: Problem, events: Events, counts: Floats, opened: bool) -> Model:
    """The tables that `counts` estimate. With `opened`, a first step only shows the first sight.

    Each state and joint action has been tried once more than it was, at the worst reward and to no
    effect. So a plan keeps to what is known.
    """
    clones, actions = counts.shape[1], int(np.prod([len(own) for own in problem.actions]))
    event, clone, following = np.nonzero(counts > 0.01)
    source, target = events.before[event] * clones + clone, events.after[event] * clones + following
    going = events.after[event] != LAST
    target = np.where(going, target, source)
    count, firsts = counts[event, clone, following], np.flatnonzero(events.opening) * clones
    used, number = np.unique(np.concatenate([firsts, source, target]), return_inverse=True)
    firsts, source, target = np.split(1 + number, [len(firsts), len(firsts) + len(source)])
    states = 1 + len(used)  # the first comes before the first sight
    rows, every = events.joint_action[event] * states + source, np.arange(actions * states)

    tries = np.bincount(rows, count, len(every)) + 1
    reward = (
        np.bincount(rows, count * events.reward[event], len(every)) + events.reward.min()
    ) / tries
    reward[::states] = 0
    moves = csr_array((count * going, (rows, target)), shape=(len(every), states))
    moves += csr_array((every % states > 0, (every, every % states)), dtype=float)
    start = np.zeros(states)
    start[firsts] = events.opening[events.opening > 0]
    moves += csr_array(
        csr_array((every % states == 0)[:, None].astype(float)) @ csr_array(start[None])
    )
    likeliest = moves.max(axis=1).toarray().ravel().repeat(np.diff(moves.indptr))
    moves.data *= moves.data >= NEGLIGIBLE * likeliest
    moves.eliminate_zeros()

    sizes = [len(own) for own in problem.observations]
    seen = np.append(0, np.ravel_multi_index(tuple(events.seen[used // clones].T), sizes))
    return Model(
        states=tuple(map(str, range(states))),
        actions=problem.actions,
        observations=problem.observations,
        start=np.eye(1, states)[0] if opened else start,
        transition=csr_array(moves.multiply(1 / moves.sum(axis=1)[:, None])),
        observation=csr_array(
            (np.ones(len(every)), (every, seen[every % states])),
            shape=(len(every), int(np.prod(sizes))),
        ),
        reward=reward.reshape(actions, states),
    )
