"""A chromosome as a team policy: one network for each robot and action (section III.A)."""

import numpy as np

from tandem.plan import limits
from tandem.plan.compiled import kernel
from tandem.plan.policy import AgentPolicy, Node
from tandem.plan.problem import Floats, Ints, Problem, Teams

# Standard deviations of random weights, beside 1 for an output weight. With weaker input weights
# or a stronger output bias, most random policies would take one action whatever they see.
INPUT_STD = 5.0
BIAS_STD = 2.0
OUTPUT_BIAS_STD = 0.2


class Encoding:
    """A chromosome holds every network's weights, by robot and then by action.

    A network's part has, for each hidden unit, the input weights, the bias and the output weight.
    The output's bias comes last. A robot acts on its latest observation alone.
    """

    def __init__(self, problem: Problem, hidden: int) -> None:
        self._problem = problem
        self._inputs = [problem.inputs(agent) for agent in range(len(problem.actions))]
        stds = [
            np.array([*[*[INPUT_STD] * inputs.shape[1], BIAS_STD, 1] * hidden, OUTPUT_BIAS_STD])
            for inputs in self._inputs
        ]
        counts = [len(actions) for actions in problem.actions]
        sizes = np.array([len(std) for std in stds])
        limits.require_at_most(int(sizes @ counts), limits.MAX_WEIGHTS, "weights in a chromosome")
        self.network_sizes = sizes.repeat(counts)
        self._ends = (sizes * counts).cumsum()
        self._std = np.concatenate([*map(np.tile, stds, counts)])
        # Node 0 is the start, and node 1 + i follows observation i.
        self._nodes = max(map(len, self._inputs))
        self._start = np.zeros(len(self._inputs), np.int64)
        self._successor = np.tile(np.arange(1, self._nodes), (len(self._inputs), 1, 1))

    def random(self, count: int, rng: np.random.Generator) -> Floats:
        """Chromosomes, [count, weight]."""
        return rng.standard_normal((count, len(self._std))) * self._std

    def decide(self, chromosomes: Floats) -> Ints:
        """[chromosome, robot, node]: the action whose network gives the highest output."""
        decisions = np.zeros((len(chromosomes), len(self._inputs), self._nodes), np.int64)
        first = 0
        for agent, (inputs, end) in enumerate(zip(self._inputs, self._ends, strict=True)):
            actions = len(self._problem.actions[agent])
            networks = chromosomes[:, first:end].copy().reshape(len(chromosomes), actions, -1)
            decisions[:, agent, : len(inputs)] = _highest_output(networks, inputs)
            first = end
        return decisions

    def teams(self, decisions: Ints) -> Teams:
        return Teams(self._start, self._successor, decisions)

    def agent_policy(self, decisions: Ints, agent: int) -> AgentPolicy:
        """Without memory, a graph needs only one node for each action in use."""
        actions, observations = self._problem.actions[agent], self._problem.observations[agent]
        used, node_of = np.unique(decisions[agent, : 1 + len(observations)], return_inverse=True)
        following = dict(zip(observations, node_of[1:].tolist(), strict=True))
        nodes = [Node(action=actions[action], next=following) for action in used]
        return AgentPolicy(start=int(node_of[0]), nodes=nodes)


@kernel
def _highest_output(networks: Floats, inputs: Floats) -> Ints:
    """[chromosome, case], from `networks[chromosome, action, weight]` and `inputs[case, input]`."""
    chromosomes, actions, length = networks.shape
    cases, width = inputs.shape
    chosen = np.zeros((chromosomes, cases), np.int64)
    for chromosome in range(chromosomes):
        for case in range(cases):
            highest = -np.inf
            for action in range(actions):
                output = networks[chromosome, action, length - 1]
                for unit in range(0, length - 1, width + 2):
                    activation = networks[chromosome, action, unit + width]
                    for index in range(width):
                        activation += (
                            networks[chromosome, action, unit + index] * inputs[case, index]
                        )
                    output += networks[chromosome, action, unit + width + 1] / (
                        1 + np.exp(-activation)
                    )
                # The output's own sigmoid keeps the order, so it is left out.
                if output > highest:
                    highest = output
                    chosen[chromosome, case] = action
    return chosen
