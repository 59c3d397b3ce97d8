"""Keeping simulated runs apart from real robots, and from each other."""

import contextlib
import errno
import logging
import os
import socket

from tandem.errors import TandemError
from tandem.safety.stop_file import ros_domain
from tandem.util.claim import Claim, TakenError

LOCALHOST_ONLY = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
"""Laid over the environment, since sourcing Jazzy sets SUBNET there without anyone choosing it."""

_PRIVATE_DOMAINS = range(101, 60, -1)
"""The highest whose ports lie below Linux's ephemeral ones. People choose low numbers."""
_claims: list[socket.socket] = []


def private_domain() -> int:
    """A ROS domain that nothing on this computer is using, claimed until this process ends."""
    for domain in _PRIVATE_DOMAINS:
        # By the DDS standard, a domain's ports start at 7400 + 250 * domain, and its first few
        # participants listen at 10, 12, ... past that. Offset 9 is unused, and marks our claim.
        first = 7400 + 250 * domain
        with contextlib.ExitStack() as probes:
            try:
                for port in range(first + 10, first + 30, 2):
                    probes.enter_context(_bound(port))
                _claims.append(_bound(first + 9))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                continue
        return domain
    raise TandemError("ROS domains 61 to 101 are all in use on this computer; end some other runs")


def claim_for_simulation(holder: str) -> tuple[Claim, str]:
    """A ROS domain with no other simulation, whose topics would have the same names.

    It is the user's own. Only where they have chosen none may it be a private one instead.
    """
    domain, advice = ros_domain(), "end that, or give each simulation its own ROS_DOMAIN_ID"
    try:
        return Claim(f"ROS domain {domain}", holder, advice), domain
    except TakenError:
        if os.environ.get("ROS_DOMAIN_ID"):
            raise
    other = str(private_domain())
    logging.getLogger(__name__).warning(
        "ROS domain %s has a simulation, so this one has ROS_DOMAIN_ID=%s", domain, other
    )
    return Claim(f"ROS domain {other}", holder, advice), other


def _bound(port: int) -> socket.socket:
    probe = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        probe.bind(("127.0.0.1", port))
    except OSError:
        probe.close()
        raise
    return probe
