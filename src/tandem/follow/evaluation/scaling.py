"""Correcting a policy's distances by one that was measured."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tandem.errors import TandemError
from tandem.follow.evaluation.looking import look_through
from tandem.follow.follower import Follower
from tandem.follow.policy import Policy
from tandem.vision.calibration import Calibration
from tandem.vision.video.footage import open_frames

MOST_CORRECTION = 1.5


def scaled(
    policy: Policy, paths: Sequence[Path], gap: float, lens: Calibration | None, topic: str | None
) -> tuple[Policy, float]:
    """The policy that sees the leader `gap` metres away in that footage, and the gap it saw."""
    if not policy.sight or policy.task.camera.view != "front":
        raise TandemError(f"{policy.path} does not measure by the leader's size, so has no scale")
    follower = Follower(policy, lens)
    places = []
    for path in paths:
        with open_frames(path, topic, overhead=False) as source:
            leaders = (one.decision.leader for one in look_through(follower, source, lens))
            places += [leader.place for leader in leaders if leader]
    if not places:
        raise TandemError(f"no leader is seen in {paths[0]}; give a frame with it in plain view")
    place = complex(np.median(np.real(places)), np.median(np.imag(places)))

    # The point along the line of sight that is `gap` from the follower's centre.
    mount = complex(*policy.task.mounted.position[:2])
    along = mount / (place - mount)
    factor = max((gap / abs(place - mount)) ** 2 - along.imag**2, 0) ** 0.5 - along.real
    factor *= policy.header.distance_scale
    if not 1 / MOST_CORRECTION < factor < MOST_CORRECTION:
        raise TandemError(
            f"the policy sees {abs(place):.3g} m where --gap is {gap:g} m, too far off for a "
            "scale; measure in metres from centre to centre, and check the calibration and the "
            "leader's size"
        )
    header = policy.header.model_copy(update={"distance_scale": round(factor, 4)})
    return replace(policy, header=header), abs(place)
