"""Where the page listens."""

import errno
import re
import socket

from tandem.errors import TandemError

LOCAL = "127.0.0.1"
USUAL_PORT = 8080


def free_address(listen: str) -> tuple[str, int]:
    """From HOST, PORT, HOST:PORT or nothing. With no port, it is the first free one from 8080."""
    found = re.fullmatch(r"(?:(?!\d+$)([\w.-]+))?:?(?:(?<![\w.-])(\d{1,5}))?", listen.strip())
    if not found or int(found[2] or 0) > 65535:
        raise TandemError(f"cannot listen on '{listen}'; give PORT, HOST or HOST:PORT")
    host = found[1] or LOCAL
    cause = ""
    for port in [int(found[2])] if found[2] else range(USUAL_PORT, USUAL_PORT + 100):
        try:
            with socket.create_server((host, port)) as probe:
                return host, probe.getsockname()[1]
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            if error.errno != errno.EADDRINUSE:
                break
    raise TandemError(
        f"cannot listen on {host}:{port}: {cause}; give a free port, on an address of this computer"
    )
