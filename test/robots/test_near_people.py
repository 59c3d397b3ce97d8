"""The guard's wider berth near people, and that it never reverses blind."""

import numpy as np
import pytest

from tandem.robots.motion import Velocity
from tandem.robots.robot_file import shipped
from tandem.safety.guard import MotionGuard

USUAL = shipped("companion")
CAREFUL = USUAL.model_copy(update={"near_people": True})


def ring(from_deg, to_deg, radius=4.0):
    angles = np.radians(np.arange(from_deg, to_deg))
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def drive(body, command, points, seconds=8.0):
    """The speeds along x among fixed `points`, and how far it came."""
    guard = MotionGuard(body, needs_scans=False)
    speeds = []
    for now in np.arange(0, seconds, 0.1):
        if points is not None:
            guard.scan(points - (0.1 * sum(speeds), 0), now)
        guard.command(command, now)
        speeds.append(guard.update(now).forward)
    return np.array(speeds), 0.1 * sum(speeds)


def test_it_stops_further_from_a_shin():
    shin = np.array([[3.0, 0.0]])
    usual, careful = (3 - drive(body, Velocity(1.0), shin)[1] for body in (USUAL, CAREFUL))
    assert usual - USUAL.outer_radius < 0.06
    assert 0.27 < careful - USUAL.outer_radius < 0.32


def test_it_slows_to_pass_close_by_and_still_gets_through_a_door():
    posts = np.array([[3.0, 0.35], [3.0, -0.35]])
    speeds, distance = drive(CAREFUL, Velocity(1.0), posts)
    assert speeds[np.abs(0.1 * speeds.cumsum() - 2.9) < 0.1].max() <= 0.4 + 1e-9
    assert distance > 5
    assert drive(USUAL, Velocity(1.0), posts)[0][10:].min() == 1.0


@pytest.mark.parametrize(
    ("points", "speed"),
    [
        (None, 0),
        (ring(-135, 135), 0),
        (np.vstack([ring(-165, 165), ring(165, 195, 0.1)]), 0),  # its own mast hides the rest
        (ring(-180, 180), -0.2),
    ],
)
def test_it_reverses_only_where_the_scan_covers_what_is_behind(points, speed):
    assert drive(CAREFUL, Velocity(-0.5), points, 2)[0].min() == pytest.approx(speed)
    assert drive(USUAL, Velocity(-0.5), points, 0.7)[0].min() == pytest.approx(-0.5)
