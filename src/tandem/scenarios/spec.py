"""One entry in the list of nodes that a scenario needs."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic import Field
from pydantic_core import to_jsonable_python

from tandem import settings
from tandem.util.address import USUAL_COPPELIASIM

UNTIMED = {"use_sim_time": False}
"""For nodes that never read the time: following /clock would cost each a message a step."""
RECORDED = "recorded"
"""A parameter of any node: a recorder in another process must get all that it publishes."""


class HeldStart(settings.Settings):
    """Parameters of a node that real robots depend on."""

    held: bool = False
    """Stand still until the first release."""
    began: float = Field(0.0, ge=0)
    """When the run began, in Unix time, if before this node. Any release since then counts."""


class SimulationParameters(settings.Settings):
    address: str = USUAL_COPPELIASIM
    """CoppeliaSim's, for that backend."""
    seed: int = Field(0, ge=0)
    """Chooses the scene and the start."""
    seconds: float = Field(0.0, ge=0)
    """Simulated time after which to end; 0 is never."""
    speed: float = Field(1.0, ge=0, le=1000)
    """The most simulated seconds per real second; 0 is as many as possible."""
    awaited: tuple[str, ...] = ()
    """Robots whose command each step waits for. It must carry that step's stamp."""
    lockstep: bool = True
    """If false, only the first step waits."""
    timeout: float = Field(20.0, gt=0)
    """Real seconds to wait for a command in lockstep."""
    twist: tuple[str, ...] = ()
    """Robots whose cmd_vel is Twist, not TwistStamped."""


@dataclass(frozen=True)
class NodeSpec:
    executable: str
    namespace: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    remaps: dict[str, str] = field(default_factory=dict)
    launch_only: bool = False
    """It needs packages that only a full ROS installation has."""
    own_process: bool = False
    """It guards a real robot, so nothing else may stall it or crash it."""
    essential: bool = True
    """The run ends when this node does."""
    aside: bool = False
    """It draws for the viewer, in a process that can neither slow the run nor end it."""

    @classmethod
    def of(cls, executable: str, parameters: settings.Settings, namespace: str = "") -> Self:
        """From the class of parameters that the node itself reads, so that a wrong one is told."""
        return cls(executable, namespace, dict(parameters))

    def with_parameters(self, changes: dict[str, Any]) -> Self:
        return replace(self, parameters=self.parameters | changes)

    @property
    def remap_arguments(self) -> list[str]:
        return [word for old, new in self.remaps.items() for word in ("-r", f"{old}:={new}")]

    def ros_parameters(self) -> dict[str, bool | int | float | str]:
        return settings.flat(to_jsonable_python(self.parameters))
