"""Keeping simulated runs apart from real robots, and from each other."""

import contextlib
import errno
import logging
import os
import socket

from tandem.errors import TandemError
from tandem.safety.stop_file import ros_domain
from tandem.util.claim import Claim, TakenError

_REACHING_OUT = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_ENVIRONMENT_FILE",
    "RMW_FASTRTPS_USE_QOS_FROM_XML",
    "CYCLONEDDS_URI",
)
"""Each of these can connect a node to other computers, whatever the discovery range says."""

_PRIVATE_DOMAINS = range(101, 60, -1)
"""The highest whose ports lie below Linux's ephemeral ones. People choose low numbers."""
_claims: list[socket.socket] = []


def isolate() -> None:
    """Keep this process, and those that it starts, on this computer. Call it before ROS starts."""
    for name in _REACHING_OUT:
        os.environ.pop(name, None)
    # Sourcing Jazzy sets SUBNET, without anyone choosing it.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["SKIP_DEFAULT_XML_FILE"] = "1"  # Fast DDS also reads a profile in the current folder
    if "zenoh" in os.environ.get("RMW_IMPLEMENTATION", ""):  # its router heeds no discovery range
        os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"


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
    domain = ros_domain()
    advice = "end that, or give each simulation its own ROS_DOMAIN_ID"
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
