"""One agent's network: an output for each action, from its latest observations."""

import itertools
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import expit

from tandem.plan import limits
from tandem.plan.neural.variables import Variables
from tandem.plan.problem import Flags, Floats, Floats32, Ints


class Layer(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    weights: list[list[float]]  # [input, output]
    biases: list[float]

    @classmethod
    def of(cls, weights: NDArray[np.floating], biases: NDArray[np.floating]) -> Self:
        return cls(weights=weights.tolist(), biases=biases.tolist())


class Network(BaseModel):
    """A multilayer perceptron over `Inputs`. The allowed action of highest output is taken."""

    model_config = ConfigDict(frozen=True)

    actions: list[str] = Field(min_length=1)
    activation: Literal["relu", "sigmoid"]
    memory: Annotated[int, Field(ge=1, le=limits.MAX_MEMORY)] = 1
    """How many of the latest observations it is given."""
    clock: Annotated[int, Field(ge=1)] | None = None
    """It is also given the share of so many steps that has gone."""
    temperature: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.0
    """Above 0, the action is drawn by the softmax of the outputs divided by this."""
    layers: list[Layer] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        for layer in self.layers:
            if {*map(len, layer.weights)} != {len(layer.biases)}:
                raise ValueError("each row of a layer's weights must be as long as its biases")
        for layer, following in itertools.pairwise(self.layers):
            if len(layer.biases) != len(following.weights):
                raise ValueError("a layer needs a row of weights for each output of the one before")
        if len(self.layers[-1].biases) != len(self.actions):
            raise ValueError("the last layer needs an output for each action")
        return self


class Inputs:
    """What a network is given in each of some episodes: the latest observation's features, then
    each earlier action (one-hot) and observation, newest first, and last any clock.
    """

    def __init__(
        self, variables: Variables, actions: int, memory: int, clock: int | None, episodes: int
    ) -> None:
        self._variables = variables
        self._one_hot = np.eye(actions, dtype=np.float32)
        self._clock = clock
        self._step = np.zeros((episodes, 1), np.float32)
        self._remembered = (memory - 1) * (actions + variables.width)
        self._past = np.zeros((episodes, self._remembered), np.float32)
        self.width = variables.width + self._remembered + bool(clock)

    def observe(self, values: Floats) -> Floats32:
        """[episode, input]"""
        self._latest = np.hstack([self._variables.features(values), self._past])
        if not self._clock:
            return self._latest
        return np.hstack([self._latest, np.minimum(self._step / self._clock, 1)])

    def act(self, action: Ints) -> None:
        self._step += 1
        if self._remembered:
            self._past = np.hstack([self._one_hot[action], self._latest])[:, : self._remembered]

    def forget(self, episodes: Flags) -> None:
        """These episodes begin again."""
        self._step[episodes] = 0
        self._past[episodes] = 0


class NetworkRunner:
    """Runs one agent's network through some episodes, side by side."""

    def __init__(
        self, network: Network, variables: Variables, episodes: int, rng: np.random.Generator
    ) -> None:
        self._variables = variables
        self._temperature = network.temperature
        self._rng = rng
        self._sigmoid = network.activation == "sigmoid"
        self._layers = [(np.array(own.weights), np.array(own.biases)) for own in network.layers]
        actions = len(network.actions)
        self._inputs = Inputs(variables, actions, network.memory, network.clock, episodes)

    def act(self, values: Floats) -> Ints:
        """Each episode's action, given the values of its observation."""
        outputs = self._inputs.observe(values).astype(float)
        for depth, (weights, biases) in enumerate(self._layers):
            if depth:
                outputs = expit(outputs) if self._sigmoid else outputs.clip(0)
            outputs = outputs @ weights + biases
        if self._temperature:  # the Gumbel-max trick
            outputs += self._temperature * self._rng.gumbel(size=outputs.shape)
        allowed = self._variables.allowed(values, outputs.shape[1])
        action = np.where(allowed, outputs, -np.inf).argmax(axis=1)
        self._inputs.act(action)
        return action


def standardisation(inputs: Floats32) -> tuple[Floats32, Floats32]:
    """A mean to subtract from each of `inputs[row, input]`, and a scale to divide it by.

    One-hot inputs are left alone, since a rare one would otherwise be huge.
    """
    binary = ((inputs == 0) | (inputs == 1)).all(axis=0)
    mean = inputs.mean(axis=0, dtype=float)
    scale = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0, dtype=float), abs(mean).clip(1))
    mean[binary], scale[binary] = 0, 1
    return mean.astype(np.float32), scale.astype(np.float32)


def first_layer(
    weights: NDArray[np.floating], biases: NDArray[np.floating], mean: Floats32, scale: Floats32
) -> Layer:
    """The layer that does to raw inputs what these weights do to standardised ones."""
    weights = weights.astype(float) / scale[:, None]
    return Layer.of(weights, biases - mean @ weights)
