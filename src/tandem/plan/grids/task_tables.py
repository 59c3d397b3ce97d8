"""What one robot's actions do to some facts, and what it senses of them, as tables."""

from collections.abc import Hashable
from typing import NamedTuple

from tandem.plan.problem import Flags, Floats, Ints


class TaskTables(NamedTuple):
    """`facts` lists every value that they can take, and the arrays go by its indices."""

    facts: tuple[Hashable, ...]
    start: Floats  # [facts]
    after: Ints  # [facts, cell, action]: the facts after one robot's action
    action_reward: Floats  # [facts, cell, action]
    step_reward: Floats  # [facts]: for each step, whatever is done
    drift: Floats  # [facts, later facts]
    sense: Floats  # [facts, cell, observation]
    goal: Flags  # [facts]
