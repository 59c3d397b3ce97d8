"""A chromosome as a team policy: one network for each robot and action (section III.A)."""

import numpy as np
from numpy.random import SeedSequence
from numpy.typing import NDArray
from scipy.linalg import block_diag

from tandem.plan import limits
from tandem.plan.compiled import kernel
from tandem.plan.environment import Environment
from tandem.plan.neural.network import Layer, Network, first_layer, standardisation
from tandem.plan.policy import AgentPolicy, Node
from tandem.plan.problem import Floats, Ints, Problem, Teams
from tandem.plan.sampling.rollouts import actor_returns, network_actor
from tandem.plan.simulation import returns

# Standard deviations of random weights, beside 1 for an output weight. With weaker input weights
# or a stronger output bias, most random policies would take one action whatever they see.
INPUT_STD = 5.0
BIAS_STD = 2.0
OUTPUT_BIAS_STD = 0.2
SCALING_STEPS = 10  # of random play, which show the inputs' scales

Decisions = NDArray[np.number]
"""What of a chromosome decides how it acts: its table of actions, or else all of it."""


class Chromosomes:
    """A chromosome holds every network's weights, by robot and then by action.

    A network's part has, for each hidden unit, the input weights, the bias and the output weight.
    The output's bias comes last. A robot acts on its latest observation alone.
    """

    def __init__(self, problem: Problem, widths: list[int], hidden: int) -> None:
        """`widths` is how many inputs each robot's networks have."""
        self._problem = problem
        self._counts = [len(actions) for actions in problem.actions]
        sizes = (np.array(widths) + 2) * hidden + 1

        self.network_sizes = sizes.repeat(self._counts)
        self._ends = (sizes * self._counts).cumsum()
        limits.require_at_most(int(self._ends[-1]), limits.MAX_WEIGHTS, "weights in a chromosome")
        stds = [
            [*[*[INPUT_STD] * width, BIAS_STD, 1] * hidden, OUTPUT_BIAS_STD] for width in widths
        ]
        self._std = np.concatenate([*map(np.tile, stds, self._counts)])

    def random(self, count: int, rng: np.random.Generator) -> Floats:
        """[count, weight]"""
        return rng.standard_normal((count, len(self._std))) * self._std

    def networks(self, chromosomes: Floats) -> list[Floats]:
        """For each robot, [chromosome, action, weight]."""
        parts = np.split(chromosomes, self._ends[:-1], axis=1)
        return [
            part.copy().reshape(len(part), count, -1)
            for part, count in zip(parts, self._counts, strict=True)
        ]


class Encoding(Chromosomes):
    """Where the observations are listed, the networks are run once for each, and give a table."""

    def __init__(self, problem: Problem, hidden: int) -> None:
        self._inputs = [problem.inputs(agent) for agent in range(len(problem.actions))]
        super().__init__(problem, [inputs.shape[1] for inputs in self._inputs], hidden)
        # Node 0 is the start, and node 1 + i follows observation i.
        self._nodes = max(map(len, self._inputs))
        self._start = np.zeros(len(self._inputs), np.int64)
        self._successor = np.tile(np.arange(1, self._nodes), (len(self._inputs), 1, 1))

    def decide(self, chromosomes: Floats) -> Decisions:
        """[chromosome, robot, node]: the action whose network gives the highest output."""
        decisions = np.zeros((len(chromosomes), len(self._inputs), self._nodes), np.int64)
        for agent, networks in enumerate(self.networks(chromosomes)):
            _choose_actions(networks, self._inputs[agent], agent, decisions)
        return decisions

    def mean_returns(
        self, decisions: Decisions, steps: int, discount: float, episodes: int, seeds: SeedSequence
    ) -> Floats:
        teams = Teams(self._start, self._successor, np.asarray(decisions, np.int64))
        rng = np.random.default_rng(seeds)
        return returns(self._problem, teams, steps, discount, episodes, rng).mean(axis=1)

    def policies(self, decisions: Decisions) -> list[AgentPolicy]:
        """Without memory, a graph needs only one node for each action in use."""
        policies = []
        names = self._problem.actions, self._problem.observations
        for own, actions, seen in zip(decisions, *names, strict=True):
            used, node_of = np.unique(own[: 1 + len(seen)], return_inverse=True)
            following = dict(zip(seen, node_of[1:].tolist(), strict=True))
            nodes = [Node(action=actions[action], next=following) for action in used]
            policies.append(AgentPolicy(start=int(node_of[0]), nodes=nodes))
        return policies


class VariableEncoding(Chromosomes):
    """The networks read an environment's state variables at each step, and stay networks."""

    def __init__(self, problem: Environment, hidden: int) -> None:
        super().__init__(problem, [own.width for own in problem.variables], hidden)
        self._variables = problem.variables
        self._hidden = hidden
        rng = np.random.default_rng(0)
        seen = [problem.reset(problem.batch, rng)]
        for _ in range(SCALING_STEPS):
            actions = seen[-1].random_actions(problem.variables, problem.actions, rng)
            seen.append(problem.step(actions)[0])
        self._scalings = [
            standardisation(own.features(np.vstack([one.values[agent] for one in seen])))
            for agent, own in enumerate(problem.variables)
        ]

    def decide(self, chromosomes: Floats) -> Decisions:
        return chromosomes

    def mean_returns(
        self, decisions: Decisions, steps: int, discount: float, episodes: int, seeds: SeedSequence
    ) -> Floats:
        def mean(chromosome: Decisions) -> float:
            actor = network_actor(self.policies(chromosome))
            rng = np.random.default_rng(seeds)
            return actor_returns(self._problem, actor, steps, discount, episodes, rng).mean()

        return np.array([*map(mean, decisions)])

    def policies(self, decisions: Decisions) -> list[AgentPolicy]:
        """A robot's networks side by side make one, in which each output reads its own units."""
        policies = []
        for agent, [networks] in enumerate(self.networks(np.asarray(decisions[None], float))):
            units = networks[:, :-1].reshape(len(networks) * self._hidden, -1)
            outputs = block_diag(*units[:, -1].reshape(len(networks), -1, 1))
            hidden = first_layer(units[:, :-2].T, units[:, -2], *self._scalings[agent])
            layers = [hidden, Layer.of(outputs, networks[:, -1])]
            actions = list(self._problem.actions[agent])
            network = Network(actions=actions, activation="sigmoid", layers=layers)
            policies.append(AgentPolicy(variables=self._variables[agent], network=network))
        return policies


@kernel
def _choose_actions(networks: Floats, inputs: Floats, robot: int, out: Ints) -> None:
    """Run `networks[chromosome, action, weight]` on each of `inputs[node, input]`."""
    chromosomes, actions, length = networks.shape
    nodes, width = inputs.shape
    for chromosome in range(chromosomes):
        for node in range(nodes):
            highest = -np.inf
            for action in range(actions):
                weights = networks[chromosome, action]
                output = weights[length - 1]
                for unit in range(0, length - 1, width + 2):
                    activation = weights[unit + width]
                    for index in range(width):
                        activation += weights[unit + index] * inputs[node, index]
                    output += weights[unit + width + 1] / (1 + np.exp(-activation))
                if output > highest:  # the output's own sigmoid keeps the order, so it is left out
                    highest = output
                    out[chromosome, robot, node] = action
