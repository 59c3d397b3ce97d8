"""How `tandem stop` reaches the disks of other computers, through the drivers that run there.

Any True on KEPT is kept. Each driver names the stop that it keeps on NAMED, and takes it off its
disk only when that name comes back on ENDED. So a release from a bag, or one that comes late,
ends no other stop.
"""

from std_msgs.msg import Bool, String

from tandem.errors import TandemError
from tandem.nodes.base import TandemNode
from tandem.nodes.topics import LATCHED, RELIABLE
from tandem.safety.stop_file import StopFile, keep_stop

KEPT = "/stop/kept"
NAMED = "/stop/kept/name"
ENDED = "/stop/kept/ended"


class StopKeeper:
    """A driver's side of it."""

    def __init__(self, node: TandemNode) -> None:
        self._node = node
        self._file = StopFile()
        self._names = node.create_publisher(String, NAMED, LATCHED)
        self._names.publish(String(data=self._file.name))
        node.create_subscription(Bool, KEPT, self._on_kept, LATCHED)
        node.create_subscription(String, ENDED, self._on_ended, RELIABLE)
        node.every(0.2, self._look)

    def _look(self) -> None:
        if self._file.changed():
            self._names.publish(String(data=self._file.name))

    def _on_kept(self, message: Bool) -> None:
        self._look()
        if message.data and not self._file.held:
            self._keep(True)

    def _on_ended(self, names: String) -> None:
        self._look()
        if self._file.name in names.data.split():
            self._keep(False)

    def _keep(self, held: bool) -> None:
        try:
            keep_stop(held)
        except TandemError as error:
            self._node.get_logger().error(f"a restart will forget this: {error}")
