"""Where a robot or a simulator is to be found."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

EPUCK_URLS = {"tcp": 1000, "serial": 0}
ROBOTINO_URLS = {"http": 80}
NAO_URLS = {"tcp": 9559}
COPPELIASIM_URLS = {"tcp": 23000}
USUAL_COPPELIASIM = "tcp://127.0.0.1:23000"


class Address(NamedTuple):
    scheme: str
    place: str
    """A host, or a serial port's device."""
    port: int

    def __str__(self) -> str:
        host = f"[{self.place}]" if ":" in self.place and self.port else self.place
        return f"{self.scheme}://{host}{f':{self.port}' if self.port else ''}"


def parse_address(text: str, ports: Mapping[str, int]) -> Address:
    """`ports` gives each allowed scheme's usual port. A ValueError says what would work."""
    forms = " or ".join(
        f"{scheme}://HOST:{port}" if port else f"{scheme}:///dev/DEVICE"
        for scheme, port in ports.items()
    )
    if not (text := text.strip()):
        raise ValueError(f"address is missing; give {forms}")
    fault = ValueError(f"address is '{text}'; give {forms}")
    try:
        url = urlsplit(f"serial://{text}" if text.startswith("/") else text)
        port = url.port
        (url.hostname or "").encode("idna")
    except ValueError:
        raise fault from None
    if url.scheme not in ports or url.query or url.fragment or url.username or port == 0:
        raise fault
    if url.scheme == "serial" and url.path and not url.netloc:
        return Address("serial", url.path, 0)
    if url.scheme == "serial" or not url.hostname or url.path.strip("/") or " " in url.netloc:
        raise fault
    return Address(url.scheme, url.hostname, port or ports[url.scheme])
