"""Deep Q-learning (section II of the paper), fed by any source of observations."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch.nn import functional

from tandem.errors import TandemError
from tandem.follow.control.dqn import units
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Observation
from tandem.follow.training.device import device_for, precision_on
from tandem.follow.training.optimiser import soap
from tandem.follow.training.q_learning.q_networks import (
    ControlNetwork,
    FrameNetwork,
    Output,
    QNetwork,
)
from tandem.follow.training.q_learning.replay import Batch, Replay, ReplayState
from tandem.follow.training.recipes import Recipe
from tandem.util.cores import cores

PROGRESS_SCALE = 20.0
"""Makes the difference between neighbouring actions about a half."""


class Learner:
    """For each observation call `remember`, `learn` and `act`. Call `settle` before saving.

    With the recipe's `overlap`, gradient steps run on a thread of their own. The caller goes on
    meanwhile and touches only the target network, so the result does not depend on timing.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.device = device_for(recipe.device)
        self.precision = precision_on(self.device, recipe.bfloat16 and not recipe.sight)
        # Networks this small gain nothing from more threads. A world beside it needs its half.
        threads = 1 if recipe.sight else min(cores(), 8)
        alone = recipe.source == "kinematic" and not recipe.overlap
        torch.set_num_threads(threads if alone else max(threads // 2, 1))
        torch.manual_seed(recipe.seed)
        self.rng = np.random.default_rng([recipe.seed, 1])
        self.online = _first_network(recipe).to(self.device)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.learned = [weights for weights in self.online.parameters() if weights.requires_grad]
        pairs = zip(self.target.parameters(), self.online.parameters(), strict=True)
        self._copied: list[torch.Tensor] = [kept for kept, own in pairs if own.requires_grad]
        self.optimiser = (
            soap(self.learned, recipe.learning_rate, recipe.soap)
            if recipe.optimiser == "soap"
            else torch.optim.Adam(self.learned, recipe.learning_rate, fused=True)
        )
        self.replay = Replay(recipe, self.target, bfloat16=self.precision == torch.bfloat16)
        self.actions = np.zeros(recipe.worlds, np.int64)
        """What each world was last told to do."""
        self.updates = 0
        self.td_loss = 0.0
        # The averages of units that never fire decay into denormals, which are slow on Intel.
        self._worker = ThreadPoolExecutor(1, initializer=torch.set_flush_denormal, initargs=(True,))
        self._update: Future[float] | None = None

    @property
    def steps(self) -> int:
        return self.replay.rows * self.recipe.worlds

    @property
    def epsilon(self) -> float:
        recipe = self.recipe
        ends = (recipe.epsilon_start, recipe.epsilon_end)
        return float(np.interp(self.steps, (0, recipe.epsilon_steps), ends))

    def start_from(self, policy: Policy) -> None:
        if policy.header.network != self.recipe.network:
            raise TandemError(
                f"start_from {policy.path} is another kind of network than these settings "
                "describe; leave out `network` and `version`, and use a new folder"
            )
        for network in self.online, self.target:
            network.load(policy.weights)

    def remember(self, seen: Observation) -> None:
        """Store what followed the last actions."""
        self.replay.add(self.actions, seen)

    def act(self) -> np.ndarray:
        """Epsilon-greedy actions for the latest observation."""
        with torch.no_grad():
            network = self.target if self.recipe.overlap else self.online
            values = self._run(network, self.replay.latest()).values
        explore = self.rng.random(len(values)) < self.epsilon
        random = self.rng.integers(values.shape[1], size=len(values))
        self.actions = np.where(explore, random, values.argmax(dim=1).cpu().numpy())
        if self.recipe.sight:  # the middle action stands still
            self.actions[~self.replay.sees_leader] = values.shape[1] // 2
        return self.actions

    def stand(self) -> np.ndarray:
        """In place of the last actions, the one that stands still."""
        self.actions[:] = len(self.recipe.task.actions) // 2
        return self.actions

    def learn(self, wait: bool = True) -> None:
        """Make the updates that are due; without `wait`, at most start one."""
        recipe = self.recipe
        due = (self.steps - recipe.warm_up_steps) // recipe.steps_per_update
        while self.updates < due and self.replay.rows > 1:
            if not wait and self._update and not self._update.done():
                return
            batch = self.replay.sample(recipe.batch, self.rng)
            td_target = self._td_target(batch)
            self.settle()
            self.updates += 1
            if self.updates % max(recipe.target_copy_steps // recipe.steps_per_update, 1) == 0:
                torch._foreach_copy_(self._copied, [weights.detach() for weights in self.learned])
            self.optimiser.param_groups[0]["lr"] = self._learning_rate()
            if recipe.overlap:
                self._update = self._worker.submit(self._descend, batch, td_target)
            else:
                self.td_loss = self._descend(batch, td_target)

    def settle(self) -> None:
        """Wait for the update that is under way."""
        if self._update:
            self.td_loss = self._update.result()
            self._update = None

    def _td_target(self, batch: Batch) -> torch.Tensor:
        formation = self.recipe.task.formation
        before = batch.errors[:, 1]
        after = batch.errors[:, 2]
        if self.recipe.reward == "paper":
            reward = formation.reward(after)
            goes_on = ~formation.lost(after)
        else:
            # Potential-based shaping of the paper's reward: the best policy is the same, but the
            # values no longer hold the large offset that every action shares.
            reward = PROGRESS_SCALE * (formation.cost(before) - formation.cost(after))
            if self.recipe.sight:
                task = self.recipe.task
                reward *= units(task)[0] / (task.period * task.max_speed)
            goes_on = np.ones(len(after))
        with torch.no_grad():
            best_next = self._run(self.target, batch.next_state).values.amax(dim=1)
        return self._tensor(reward) + self.recipe.discount * self._tensor(goes_on) * best_next

    def _descend(self, batch: Batch, td_target: torch.Tensor) -> float:
        """One gradient step. Returns the temporal-difference loss."""
        output = self._run(self.online, batch.state)
        taken = self._tensor(batch.action[:, None] == np.arange(output.values.shape[1]))
        chosen = (output.values * taken).sum(dim=1)
        td_errors = functional.huber_loss(chosen, td_target, reduction="none")
        counted = batch.linked & batch.visible[:, 1]
        if self.recipe.sight:  # it has no choice while it sees no leader, and so no values
            counted &= batch.visible[:, 2]
        td_loss = (td_errors * self._tensor(counted)).mean()
        loss = td_loss + self.online.auxiliary_loss(output, batch)
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.learned, 10.0, foreach=True)
        self.optimiser.step()
        return td_loss.item()

    def _learning_rate(self) -> float:
        recipe = self.recipe
        if not recipe.anneal:
            return recipe.learning_rate
        rising = self.updates / recipe.ramp_updates
        falling = max(1 - self.steps / recipe.steps, 0.0) / recipe.anneal_share
        return recipe.learning_rate * min(rising, 1.0, falling)

    def _run(self, network: QNetwork, state: ReplayState) -> Output:
        frames = torch.as_tensor(state.frames, device=self.device).view(self.precision)
        return network(frames, self._tensor(state.commands))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


def _first_network(recipe: Recipe) -> QNetwork:
    if recipe.network:
        return FrameNetwork(recipe.network, recipe.task, fine_tuning=bool(recipe.start_from))
    return ControlNetwork(recipe.task)
