"""Q-learning from a replay buffer, with one network that all agents share.

The team's Q-value is the sum of the agents' own, each from its own observations. So the joint
action that is best for the team is the one in which each agent takes its own best.
"""

from typing import NamedTuple

import numpy as np

from tandem.plan import limits
from tandem.plan.neural.network import standardisation
from tandem.plan.policy import AgentPolicy
from tandem.plan.problem import Flags, Floats32, Ints
from tandem.plan.sampling.shared_network import TeamInputs
from tandem.plan.simulation import batches
from tandem.plan.vdn.mlp import AdamW, Mlp

LAMBDA = 0.5  # of Peng's Q(lambda), whose targets mix returns of every length
BLOCK_STEPS = 2048  # are replayed together, with targets that are worked out once
BATCH_ROWS = 320  # steps times agents, in one update
AVERAGING = 0.3  # how far the target network moves to the latest one after each block
BUFFER_STEPS = 300_000
BUFFER_NUMBERS = 100_000_000


class Replay(NamedTuple):
    """Whole episodes. After an episode's end, no agent is live and the reward is 0."""

    inputs: Floats32  # [episode, step, agent, input]
    allowed: Flags  # [episode, step, agent, action]
    live: Flags  # [episode, step, agent]
    action: Ints  # [episode, step, agent]
    reward: Floats32  # [episode, step]

    @property
    def steps(self) -> int:
        return int(self.live.any(axis=2).sum())


class Learner:
    def __init__(self, team: TeamInputs, rng: np.random.Generator) -> None:
        self._team = team
        self._rng = rng
        self._steps = steps = team.steps
        self._discount = team.learning_discount
        self._agents = team.agents
        self._actions = team.actions
        self._width = team.width
        numbers = steps * self._agents * (self._width + self._actions)
        limits.require_at_most(numbers, BUFFER_NUMBERS // 10, "network inputs in one episode")
        self._capacity = max(10, min(BUFFER_STEPS // steps, BUFFER_NUMBERS // numbers))
        self._buffer = self._empty(self._capacity)
        self._stored = 0

        self._online = Mlp(self._width, self._actions)
        self._target = Mlp(self._width, self._actions)
        self._gradient = Mlp(self._width, self._actions)
        self._optimiser = AdamW(self._online.parameters)
        for weights, _ in self._online.layers[:-1]:
            weights[:] = rng.normal(size=weights.shape) / np.sqrt(len(weights))
        self._online.layers[0][0][-self._agents :] = 0  # agents start alike
        self._target.parameters[:] = self._online.parameters
        self._mean = np.zeros(self._width, np.float32)
        self._scale = np.ones(self._width, np.float32)
        self._reward_mean = 0.0
        self._reward_scale = 1.0
        self._q_std = 0.0

    @property
    def operations_per_step(self) -> float:
        """For replaying one step. Matrix products do many multiplications in one operation."""
        return self._agents * len(self._online.parameters) / 100

    def explore(self, episodes: int, epsilon: float, randomness: float) -> int:
        """Store some episodes, and return how many steps they had.

        An action is uniform with probability `epsilon`, and else drawn by the softmax of Q.
        Its temperature is `randomness` times their usual standard deviation among the actions.
        """
        steps = 0
        for size in batches(self._team.problem, min(episodes, self._capacity)):
            played = self._play(size, epsilon, randomness)
            places = (self._stored + np.arange(size)) % self._capacity
            for field in Replay._fields:
                getattr(self._buffer, field)[places] = getattr(played, field)
            self._stored += size
            steps += played.steps
        return steps

    def standardise(self) -> None:
        """Fix the scales of the inputs and the rewards, by the episodes so far."""
        inputs, _, live, _, reward = Replay._make(part[: self._stored] for part in self._buffer)
        self._mean, self._scale = standardisation(inputs[live])
        rewards = reward[live.any(axis=2)]
        self._reward_mean = float(rewards.mean())
        steps_ahead = (self._discount ** np.arange(self._steps)).sum()
        self._reward_scale = float(rewards.std() * np.sqrt(steps_ahead)) or 1.0

    def replay(self, rate: float) -> int:
        """One pass of updates over a block of stored episodes. Returns how many steps it had."""
        count = max(1, min(BLOCK_STEPS, 8 * BLOCK_STEPS // self._agents) // self._steps)
        chosen = self._rng.integers(min(self._stored, self._capacity), size=count)
        block = Replay(*(part[chosen] for part in self._buffer))
        running = block.live.any(axis=2)
        inputs = (block.inputs[running] - self._mean) / self._scale
        targets = self._targets(block, running, inputs)[running]
        live = block.live[running]
        action = block.action[running]
        updates = max(1, len(targets) // max(16, BATCH_ROWS // self._agents))
        for batch in np.array_split(self._rng.permutation(len(targets)), updates):
            q, activations = self._online.forward(inputs[batch].reshape(-1, self._width))
            taken = np.arange(len(q)), action[batch].ravel()
            team_q = (q[taken].reshape(len(batch), -1) * live[batch]).sum(axis=1)
            error = (team_q - targets[batch]) / len(batch)
            q_gradient = np.zeros_like(q)
            q_gradient[taken] = (error[:, None] * live[batch]).ravel()
            self._online.backward(activations, q_gradient, self._gradient)
            self._optimiser.step(self._gradient.parameters, rate)
        self._target.parameters += AVERAGING * (self._online.parameters - self._target.parameters)
        return len(targets)

    def policies(self, randomness: float) -> list[AgentPolicy]:
        """From the target network, which is the steadier. `randomness` is as for `explore`."""
        *layers, (weights, biases) = self._target.layers
        layers.append((weights @ self._target.duelling, biases @ self._target.duelling))
        return self._team.policies(layers, self._mean, self._scale, randomness * self._q_std)

    def _targets(self, block: Replay, running: Flags, inputs: Floats32) -> Floats32:
        """[episode, step]: lambda-returns of the standardised rewards, by the target network."""
        q = self._target.forward(inputs.reshape(-1, self._width))[0]
        self._q_std = float(q[:: len(q) // 500 + 1].std(axis=1).mean())
        q[~block.allowed[running].reshape(q.shape)] = -np.inf
        best = np.ascontiguousarray(q.T).max(axis=0).reshape(-1, self._agents)
        values = np.zeros(running.shape, np.float32)
        values[running] = (best * block.live[running]).sum(axis=1)
        targets = (block.reward - self._reward_mean) / self._reward_scale
        if not self._team.horizon:  # the last step is only where sampling stopped
            for_ever = targets[:, -1] / (1 - self._discount)
            targets[:, -1] = np.where(running[:, -1], values[:, -1], for_ever)
        bootstrap = ((1 - LAMBDA) * running).astype(np.float32)
        for step in reversed(range(self._steps - 1)):
            later = targets[:, step + 1]
            later = later + bootstrap[:, step + 1] * (values[:, step + 1] - later)
            targets[:, step] += self._discount * later
        return targets

    def _play(self, episodes: int, epsilon: float, randomness: float) -> Replay:
        team = self._team
        played = self._empty(episodes)
        team.begin(episodes)
        observed = team.world.reset(episodes, self._rng)
        for step in range(self._steps):
            inputs, allowed = team.observe(observed)
            standardised = (inputs - self._mean) / self._scale
            q = self._online.forward(standardised.reshape(-1, self._width))[0]
            noise = self._rng.gumbel(size=q.shape)
            exploring = self._rng.random((len(q), 1)) < epsilon
            scores = np.where(exploring, noise, q + randomness * self._q_std * noise)
            action = np.where(allowed, scores.reshape(allowed.shape), -np.inf).argmax(axis=2)
            team.act(action)
            played.inputs[:, step] = inputs
            played.allowed[:, step] = allowed
            played.live[:, step] = observed.live.T
            played.action[:, step] = action
            observed, played.reward[:, step] = team.world.step(action.T)
            if not observed.live.any():
                break
        return played

    def _empty(self, episodes: int) -> Replay:
        shape = episodes, self._steps, self._agents
        return Replay(
            inputs=np.zeros((*shape, self._width), np.float32),
            allowed=np.zeros((*shape, self._actions), bool),
            live=np.zeros(shape, bool),
            action=np.zeros(shape, np.int64),
            reward=np.zeros(shape[:2], np.float32),
        )
