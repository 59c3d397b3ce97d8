"""Whether a follower's own driver or guard is carrying its commands out."""

from diagnostic_msgs.msg import DiagnosticArray

from tandem.nodes.base import STANDING, TandemNode


class DriverWatch:
    def __init__(self, node: TandemNode) -> None:
        self._robot = node.get_namespace().strip("/")
        self._standing: dict[str, bool] = {}
        self._began_to_obey = False
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def withheld_commands(self) -> bool:
        """Whether it stands now, or has only started or gone on since the last call."""
        withheld = self._began_to_obey or any(self._standing.values())
        self._began_to_obey = False
        return withheld

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if status.hardware_id == self._robot and status.name.endswith(("driver", "guard")):
                self._began_to_obey |= self._standing.get(status.name, True)
                self._standing[status.name] = STANDING in status.values
