"""How large a problem may be. Each limit is checked before the memory is taken."""

from collections.abc import Sequence
from math import inf, prod

from tandem.errors import TandemError

MAX_AGENTS = 16
MAX_STATES = 100_000
MAX_JOINT_CHOICES = 100_000  # joint actions, and joint observations
MAX_ROWS = 5_000_000  # states times joint actions
MAX_ENTRIES = 20_000_000  # in one sparse table
# Model.build stores an observation's distribution once, however often it comes, and so holds more.
MAX_BUILT_STATES = 200_000
MAX_BUILT_ROWS = 30_000_000
MAX_BUILT_ENTRIES = 60_000_000
MAX_HORIZON = 10_000
MAX_ENDLESS_DISCOUNT = 0.999
MAX_ENDLESS_NODES = 200  # for each agent, in a solver's policy
MAX_EPISODES = 1_000_000
MAX_WEIGHTS = 100_000
MAX_FEATURES = 100_000  # of one observation, with each finite variable one-hot
MAX_NETWORKS = 200  # agents, each of which has its network in the policy file
MAX_MEMORY = 32  # observations that a network is given
MAX_REWARD = 1e15
MAX_MODEL_BYTES = 100_000_000  # after unzipping
MAX_POLICY_BYTES = 200_000_000
MAX_MAP_BYTES = 100_000
MAX_GRID_SIDE = 200
MAX_ROBOTS = 256  # on a grid, which need not be tabulated
MAX_FIREFIGHTERS = 5_000


class TooLargeError(TandemError):
    """A problem is past one of the limits."""


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        shown = f"{count:,}" if count < 10**15 else f"more than 10^{len(str(count)) - 1}"
        raise TooLargeError(f"{shown} {what} are over the limit of {limit:,}")


def stop_past(so_far: int, limit: int, what: str) -> None:
    """For a count that is still rising, and so says nothing of the total."""
    if so_far > limit:
        raise TooLargeError(f"the {what} are over the limit of {limit:,}")


def check_counts(states: int, actions: Sequence[int], observations: Sequence[int]) -> None:
    """Refuse a model too large to tabulate, given each agent's action and observation counts."""
    require_at_most(len(actions), MAX_AGENTS, "agents")
    require_at_most(states, MAX_STATES, "states")
    require_at_most(prod(actions), MAX_JOINT_CHOICES, "joint actions")
    require_at_most(prod(observations), MAX_JOINT_CHOICES, "joint observations")
    require_at_most(states * prod(actions), MAX_ROWS, "pairs of a state and a joint action")


def check_horizon(horizon: int) -> None:
    if not 1 <= horizon <= MAX_HORIZON:
        raise TandemError(f"the horizon is {horizon}; give 1 to {MAX_HORIZON:,} steps")


def check_discount(discount: float) -> None:
    if not 0 <= discount <= 1:
        raise TandemError(f"the discount is {discount}; give a number from 0 to 1")


def check_episodes(episodes: int) -> None:
    if not 2 <= episodes <= MAX_EPISODES:
        raise TandemError(f"{episodes} episodes are asked for; give 2 to {MAX_EPISODES:,}")


def check_seconds(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds < inf:
        raise TandemError(f"the time is {seconds} seconds; give a number above 0")
