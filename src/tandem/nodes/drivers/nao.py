"""The Nao's driver."""

from typing import Any

from tandem.links.link import Link
from tandem.links.nao import NaoLink, NaoOptions, import_qi
from tandem.nodes.drivers.base import DriverNode
from tandem.scenarios.drivers import NaoParameters


class NaoNode(DriverNode[NaoParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__(NaoParameters, **options)
        self._options: NaoOptions = self.settings
        self._link: NaoLink | None = None
        import_qi()  # which is slow, and must not count as the robot's silence
        self.begin()

    def connect(self) -> Link:
        # It stands up once. By a later connect it may have fallen, or been put to rest.
        if self._link and self._link.prepared:
            self._options = self._options.model_copy(update={"wake_up": False})
        self._link = NaoLink(self.settings.url, self._options, self._may_move, self._is_ending)
        return self._link

    def _may_move(self) -> bool:
        return not {"settling", "stop", "clock", "twin", "claim"} & self.connection.holds.keys()

    def _is_ending(self) -> bool:
        return "closing" in self.connection.holds
