"""The viser server behind the page, and its side of banner.js. Only the page may talk to it."""

import contextlib
import io
import ipaddress
import json
import threading
import time
from collections.abc import Callable
from importlib import resources
from urllib.parse import urlsplit

import viser
from viser._messages import GuiUpdateMessage, RunJavascriptMessage
from viser.infra import WebsockClientConnection

from tandem.view.address import free_address
from tandem.view.status import Status

HEARTBEAT = 0.5
"""Seconds. The banner takes a longer silence to mean that the page is no longer live."""
RECEIPT_TIMEOUT = 2.0


class Server(viser.ViserServer):
    title = "Tandem"

    def __init__(self, listen: str) -> None:
        host, port = free_address(listen)
        with contextlib.redirect_stdout(io.StringIO()):  # its banner would spoil --json
            super().__init__(host, port, "Tandem", verbose=False)
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self._websock_server.on_client_connect(self._turn_away_other_sites)
        self.url = f"http://{host.replace('0.0.0.0', '127.0.0.1')}:{self.get_port()}"
        self._banner: dict[str, object] = {"stop": None, "stops": 0}
        self._sent: tuple[object, float] = (None, 0.0)
        self._receipts = threading.Semaphore(0)
        self._banner["receipt"] = self._hidden_button(self._receipts.release)
        assets = resources.files(__package__)
        style = json.dumps(f"<style>{(assets / 'page.css').read_text('utf-8')}</style>")
        script = (assets / "banner.js").read_text("utf-8")
        source = f"document.head.insertAdjacentHTML('beforeend', {style});\n{script}"
        self._websock_server.queue_message(RunJavascriptMessage(source))

    def offer_stop(self, callback: Callable[[], None]) -> None:
        """Show the Stop button. `callback` runs on the server's thread."""
        self._banner["stop"] = self._hidden_button(callback)

    def set_status(self, status: Status, stops: int = 0, ended: bool = False) -> None:
        """To be called over and over. `stops` counts the presses of Stop that `status` answers."""
        clients = self.get_clients()
        self._banner |= {
            "title": self.title,
            "level": status.level,
            "text": status.message,
            "stops": stops,
            "ended": ended,
        }
        source = f"window.tandemUpdate?.({json.dumps(self._banner)})"
        last, when = self._sent
        if last == (source, list(clients)) and time.monotonic() < when + HEARTBEAT:
            return
        self._sent = (source, list(clients)), time.monotonic()
        for client in clients.values():
            client._websock_connection.queue_message(RunJavascriptMessage(source))

    def end(self, verdict: Status) -> None:
        """Stop serving, once every browser has said that it shows `verdict`."""
        self.set_status(verdict, ended=True)
        deadline = time.monotonic() + RECEIPT_TIMEOUT
        for _ in self.get_clients():
            self._receipts.acquire(timeout=max(deadline - time.monotonic(), 0))
        self.stop()

    def request_share_url(self, verbose: bool = True) -> None:
        """Never, since it would put the page on the internet."""

    def stop(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            super().stop()

    def send_prop(
        self, handle: viser.GuiUplotHandle | viser.GuiSliderHandle[float], name: str, value: object
    ) -> None:
        """As it is, where assigning it would convert it, or skip it for being unchanged."""
        self._websock_server.queue_message(GuiUpdateMessage(handle._impl.uuid, {name: value}))

    def _hidden_button(self, callback: Callable[[], None]) -> str:
        """The id by which banner.js presses it."""
        button = self.gui.add_button("", visible=False)
        button.on_click(lambda _: callback())
        return button._impl.uuid

    async def _turn_away_other_sites(self, client: WebsockClientConnection) -> None:
        """A browser lets any site that is open in it make a WebSocket to this computer."""
        connection = self._websock_server._live_connections[client.client_id]
        headers = connection.request.headers if connection.request else {}
        if not is_own_page(headers.get("Origin"), headers.get("Host"), self.get_host()):
            await connection.close(1008, "another site's page")


def is_own_page(origin: str | None, asked_for: str | None, listening_on: str) -> bool:
    """Programs send no origin. A site's name may point at 127.0.0.1, and is still not local."""
    if origin is None:
        return True
    page = urlsplit(origin)
    return page.netloc == asked_for and (_is_local(page.hostname) or not _is_local(listening_on))


def _is_local(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
