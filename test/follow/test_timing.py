import numpy as np
import pytest

from tandem.follow.control.timing import Lateness, RateCheck, Thinner


@pytest.mark.parametrize(
    ("intervals", "usual"),
    [
        ([0.05, 0.1, 0.05, 0.15, 0.1], None),  # most frames dropped
        ([0.03, 0.07, 0.035, 0.065], None),  # stamped on arrival
        ([0.1], 0.1),
        ([0], 0),
    ],
)
def test_only_a_slow_or_stopped_clock_is_a_fault(intervals, usual):
    check = RateCheck(0.05)
    verdicts = [check.add(seconds) for seconds in intervals * 20]
    assert verdicts[-1] == usual
    assert usual is not None or set(verdicts) == {None}


@pytest.mark.parametrize("rate", [10, 11, 12.6, 15, 25, 30, 60, 200])
def test_a_faster_camera_is_thinned_to_a_rate_that_passes(rate):
    stamps = np.arange(20 * rate) / rate + np.random.default_rng(0).normal(0, 0.05 / rate)
    taken = list(filter(Thinner(0.1).takes, stamps))
    assert len(taken) == len(stamps) if rate < 12 else len(taken) == pytest.approx(200, abs=3)
    assert set(map(RateCheck(0.1).add, np.diff(taken))) == {None}


def test_a_camera_at_the_right_rate_loses_nothing_to_jitter():
    stamps = np.arange(300) / 10 + np.random.default_rng(0).uniform(-0.02, 0.02, 300)
    assert all(map(Thinner(0.1).takes, stamps))


def ages(stamps, arrivals):
    return np.array(list(map(Lateness(0.3).of, stamps, arrivals)))


@pytest.mark.parametrize("offset", [-1e9, 0, 600])
@pytest.mark.parametrize("pace", [0.9999, 1, 4])
def test_an_offset_or_fast_clock_makes_no_frame_late(offset, pace):
    arrivals = 2e9 + np.arange(0, 7200, 0.5)
    assert ages(2e9 + pace * (arrivals - 2e9) + offset, arrivals).max() < 0.01


def test_a_backlog_is_late_for_as_long_as_it_lasts():
    arrivals = 1e3 + np.arange(0, 20_000, 0.5)
    behind = 1.5 * ((arrivals > 1010) & (arrivals < 20_000))
    assert ages(arrivals - behind, arrivals) == pytest.approx(behind, abs=0.01)


def test_a_simulator_may_pause_or_start_again():
    assert ages([20, 20.1, 0.1, 0.2], [0, 0.1, 9, 9.1]).max() < 0.01
    lateness = Lateness(0.3)
    assert [lateness.of(*times) for times in [(1, 0, 1), (2, 90, 2), (3, 91, 4)]] == [0, 0, 1]
