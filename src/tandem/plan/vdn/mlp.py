"""A small duelling Q-network and its optimiser, in NumPy.

At this size a framework's overhead for each call would be most of the time, and the planner would
need PyTorch for nothing else.
"""

import itertools

import numpy as np

from tandem.plan.problem import Floats32

HIDDEN = (128, 128)
WEIGHT_DECAY = 0.3  # as in AdamW; a few thousand episodes are easily overfitted
MOMENTUM = 0.9
SQUARE_DECAY = 0.995
WARM_UP = 100  # updates


class Mlp:
    """ReLU layers, whose weights and biases are all views of one array of `parameters`.

    The last layer gives each action's advantage and the state's value (Wang et al. 2016).
    """

    def __init__(self, inputs: int, actions: int) -> None:
        shapes = list(itertools.pairwise([inputs, *HIDDEN, actions + 1]))
        sizes = [(rows + 1) * columns for rows, columns in shapes]
        self.parameters = np.zeros(sum(sizes), np.float32)
        parts = np.split(self.parameters, np.cumsum(sizes)[:-1])
        tables = [part.reshape(-1, shape[1]) for part, shape in zip(parts, shapes, strict=True)]
        self.layers = [(table[:-1], table[-1]) for table in tables]
        advantages = np.eye(actions) - 1 / actions
        self.duelling = np.vstack([advantages, np.ones(actions)], dtype=np.float32)
        """From the last layer's outputs to Q-values: the value, plus advantages of mean 0."""

    def forward(self, inputs: Floats32) -> tuple[Floats32, list[Floats32]]:
        """Q[row, action], and each layer's inputs."""
        activations = [inputs]
        for weights, biases in self.layers[:-1]:
            hidden = activations[-1] @ weights
            hidden += biases
            activations.append(np.maximum(hidden, 0, out=hidden))
        weights, biases = self.layers[-1]
        return (activations[-1] @ weights + biases) @ self.duelling, activations

    def backward(self, activations: list[Floats32], q_gradient: Floats32, out: "Mlp") -> None:
        """Backpropagate the gradient of a loss by Q, into the parameters of `out`."""
        gradient = q_gradient @ self.duelling.T
        ones = np.ones(len(gradient), np.float32)
        for depth in reversed(range(len(self.layers))):
            weights, biases = out.layers[depth]
            np.matmul(activations[depth].T, gradient, out=weights)
            np.matmul(ones, gradient, out=biases)
            if depth:
                gradient = gradient @ self.layers[depth][0].T
                gradient *= activations[depth] > 0


class AdamW:
    def __init__(self, parameters: Floats32) -> None:
        self._parameters = parameters
        self._mean = np.zeros_like(parameters)
        self._square = np.zeros_like(parameters)
        self._updates = 0

    def step(self, gradient: Floats32, rate: float) -> None:
        self._updates += 1
        # The small constants keep the averages of a dead unit from becoming slow denormal numbers.
        self._mean += (1 - MOMENTUM) * (gradient - self._mean) + 1e-20
        self._square += (1 - SQUARE_DECAY) * (gradient * gradient - self._square) + 1e-20
        direction = self._mean / (np.sqrt(self._square) + 1e-6) + WEIGHT_DECAY * self._parameters
        self._parameters -= rate * min(1, self._updates / WARM_UP) * direction
