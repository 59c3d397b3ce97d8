"""Knowing the chosen person again, once their own track is broken.

Each track in view gains evidence while it looks like them and unlike every stranger, and loses it
otherwise. Distances are those of `appearance`.
"""

from collections.abc import Container, Sequence

import numpy as np

from tandem.follow.people.identity.tracks import TRACK_SECONDS, Track, motion_log_odds

RETURN_DISTANCE = 0.38
"""A track gains evidence while it is within this distance of the chosen person's looks."""
NEARBY_ALLOWANCE = 0.08
"""It may be further off by this much, if it is where they are expected."""
STRANGER_PENALTY = 0.06
"""A stranger's own track can have passed to the chosen person, but must be nearer by this much."""
STRANGER_MARGIN = 0.04
"""Any track must also be this much further from every stranger's looks."""
RANGE_ERROR, TOP_SPEED = 0.3, 2.0
"""Their range can have changed by this share, and by so many m/s since they were seen. Through a
usual lens, a person is about as many metres away as their height fits across the image."""
MAX_EVIDENCE_RATE = 0.1
"""Each second adds how far the track is within those limits, up to this."""
ENOUGH_EVIDENCE = 0.025
"""More than any other track has."""


def find_returned(
    chosen: Track,
    tracks: Sequence[Track],
    strangers: Container[Track],
    stranger_distances: np.ndarray,
    image_width: int,
    seconds: float,
) -> Track | None:
    """Add one frame of `seconds` to each track's evidence, and return the track that has enough.

    `stranger_distances` are from each track's looks to the nearest stranger's.
    """
    boxes = np.array([track.box for track in tracks])
    limits = RETURN_DISTANCE - STRANGER_PENALTY * np.array([one in strangers for one in tracks])
    if chosen.unseen < TRACK_SECONDS:
        limits += NEARBY_ALLOWANCE * (motion_log_odds([chosen], boxes)[0] > 0)
    limits = np.minimum(limits, stranger_distances - STRANGER_MARGIN)
    distances = chosen.look_distances(np.array([track.descriptor for track in tracks]))
    rates = (limits - distances).clip(max=MAX_EVIDENCE_RATE)
    ranges = image_width / (boxes[:, 3] - boxes[:, 1])
    last_range = image_width / (chosen.box[3] - chosen.box[1])
    too_far = np.abs(ranges - last_range) > RANGE_ERROR * last_range + TOP_SPEED * chosen.unseen
    rates[too_far] = -MAX_EVIDENCE_RATE
    for track, rate in zip(tracks, rates.tolist(), strict=True):
        track.evidence = max(track.evidence + rate * seconds, 0.0)
    best, *rest = sorted(tracks, key=lambda track: -track.evidence)
    return best if best.evidence - (rest[0].evidence if rest else 0) > ENOUGH_EVIDENCE else None
