"""A cloned hidden Markov model, fitted by expectation maximisation (Baum-Welch).

Each joint observation has a few hidden states of its own, its clones. They stand for the different
states of the world that look like it.
"""

import numpy as np
from scipy.sparse import csr_array

from tandem.plan.compiled import kernel
from tandem.plan.graph.chain import distinct
from tandem.plan.learn.events import LAST, Events
from tandem.plan.model import Model, certain
from tandem.plan.problem import Floats, Ints, Problem
from tandem.plan.progress import ARRAY_CALL, Progress

BATCH_STEPS = 20_000
MINIBATCH_UPDATES = 150
FULL_UPDATES = 6
DECAY = 0.7  # how much of the counts a quick update keeps
NEGLIGIBLE = 2e-3  # a rarer move is left out of the tables


def fit(events: Events, clones: int, rng: np.random.Generator, progress: Progress) -> Floats:
    """The expected counts, [event, clone, next clone]. Updates from a few episodes come first."""
    episodes, steps = events.sequence.shape
    last = events.after == LAST
    _, context = distinct(np.column_stack([events.before, events.joint_action, last]))
    in_context = certain(context, context.max() + 1).T  # [context, event]
    frequency = np.bincount(events.sequence.ravel())[:, None, None] / clones**2
    if clones == 1:
        return frequency
    # Clones that tend to last can carry what was seen long ago, and are hard to find by chance.
    shape = len(context), clones, clones
    counts = frequency * (rng.exponential(size=shape) + rng.choice([0, clones]) * np.eye(clones))
    size = min(episodes, max(1, BATCH_STEPS // steps, 5 * len(context) // steps))
    messages = np.empty((steps + 3, clones))
    for update in range(MINIBATCH_UPDATES + FULL_UPDATES):
        minibatch = update < MINIBATCH_UPDATES
        chosen = events.sequence[rng.integers(episodes, size=size) if minibatch else ...]
        probabilities = counts + 1e-6 * frequency
        probabilities /= (in_context @ probabilities.sum(axis=2))[context, :, None]
        expected = np.zeros(shape)
        count_transitions(chosen, probabilities, messages, expected)
        kept = DECAY if minibatch else 0
        counts = kept * counts + (1 - kept) * episodes / len(chosen) * expected
        progress.count(ARRAY_CALL + clones * (chosen.size * 3 + clones * len(context)))
        if progress.stopped:
            break
    return counts


@kernel
def count_transitions(sequence: Ints, probabilities: Floats, messages: Floats, out: Floats) -> None:
    """Add to `out` how often each move is expected to have been made (forward-backward).

    Episodes begin in clone 0. `messages` has a row for each step, and three more.
    """
    episodes, steps = sequence.shape
    clones = probabilities.shape[1]
    later, earlier = steps + 1, steps + 2
    for episode in range(episodes):
        for clone in range(clones):
            messages[0, clone] = clone == 0
            messages[later, clone] = 1.0
        for step in range(steps):
            event = np.uint64(sequence[episode, step])
            total = 0.0
            messages[step + 1] = 0.0
            for clone in range(clones):
                weight = messages[step, clone]
                for after in range(clones if weight > 1e-9 else 0):
                    messages[step + 1, after] += weight * probabilities[event, clone, after]
            for after in range(clones):
                total += messages[step + 1, after]
            for after in range(clones):
                messages[step + 1, after] /= total
        for step in range(steps - 1, -1, -1):
            event = np.uint64(sequence[episode, step])
            total = 0.0
            for clone in range(clones):
                onward = 0.0
                for after in range(clones if messages[step, clone] > 1e-9 else 0):
                    onward += probabilities[event, clone, after] * messages[later, after]
                messages[earlier, clone] = onward
                total += messages[step, clone] * onward
            for clone in range(clones):
                weight = messages[step, clone] / total
                for after in range(clones if messages[step, clone] > 1e-9 else 0):
                    move = weight * probabilities[event, clone, after]
                    out[event, clone, after] += move * messages[later, after]
            for clone in range(clones):
                messages[later, clone] = messages[earlier, clone] / total


def model_of(problem: Problem, events: Events, counts: Floats, observes_first: bool) -> Model:
    """The tables that `counts` estimate. With `observes_first`, step 1 only gives an observation.

    The prior is pessimistic: one more visit to each state and joint action, with the worst reward
    and no change of state. So a plan keeps to what is known.
    """
    clones = counts.shape[1]
    actions = int(np.prod([len(own) for own in problem.actions]))
    event, clone, following = np.nonzero(counts > 0.01)
    source, target = events.before[event] * clones + clone, events.after[event] * clones + following
    going = events.after[event] != LAST
    target = np.where(going, target, source)
    count = counts[event, clone, following]
    firsts = np.flatnonzero(events.start) * clones
    used, number = np.unique(np.concatenate([firsts, source, target]), return_inverse=True)
    firsts, source, target = np.split(1 + number, [len(firsts), len(firsts) + len(source)])
    states = 1 + len(used)  # the first comes before the first view
    rows = events.joint_action[event] * states + source
    every = np.arange(actions * states)

    tries = np.bincount(rows, count, len(every)) + 1
    earned = np.bincount(rows, count * events.reward[event], len(every))
    reward = (earned + events.reward.min()) / tries
    reward[::states] = 0
    moves = csr_array((count * going, (rows, target)), shape=(len(every), states))
    moves += csr_array((every % states > 0, (every, every % states)), dtype=float)
    start = np.zeros(states)
    start[firsts] = events.start[events.start > 0]
    moves += csr_array((every % states == 0)[:, None], dtype=float) @ csr_array(start[None])
    likeliest = moves.max(axis=1).toarray().ravel().repeat(np.diff(moves.indptr))
    moves.data *= moves.data >= NEGLIGIBLE * likeliest
    moves.eliminate_zeros()

    sizes = [len(own) for own in problem.observations]
    seen = np.append(0, np.ravel_multi_index(tuple(events.seen[used // clones].T), sizes))
    return Model(
        states=tuple(map(str, range(states))),
        actions=problem.actions,
        observations=problem.observations,
        start=np.eye(1, states)[0] if observes_first else start,
        transition=csr_array(moves.multiply(1 / moves.sum(axis=1)[:, None])),
        observation=certain(seen[every % states], int(np.prod(sizes))),
        reward=reward.reshape(actions, states),
    )
