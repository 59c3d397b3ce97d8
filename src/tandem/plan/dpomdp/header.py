"""The statements that open a .dpomdp file."""

import reprlib

import numpy as np

from tandem.errors import TandemError, suggest
from tandem.plan import limits
from tandem.plan.dpomdp.syntax import Statement, Vocabulary, is_index, number, numbers
from tandem.plan.model import check_names
from tandem.plan.problem import Floats, Names

KEYWORDS = ("agents", "discount", "values", "states", "start", "actions", "observations")
SUBSET_STARTS = ("start include", "start exclude")


class Header:
    """Collects the opening statements. Each comes once, after those that it depends on."""

    agents: int
    discount: float
    reward_sign = 1.0
    states: Vocabulary
    start: Floats

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}
        self.actions: list[Vocabulary] = []
        self.observations: list[Vocabulary] = []

    def read(self, statement: Statement) -> None:
        keyword = "start" if statement.keyword in SUBSET_STARTS else statement.keyword
        if keyword not in KEYWORDS:
            hint = suggest(keyword[:100], (*KEYWORDS, *SUBSET_STARTS, "T", "O", "R"))
            raise TandemError(f"unknown keyword {reprlib.repr(keyword)}; {hint}")
        if keyword in self.lines:
            raise TandemError(f"'{keyword}:' is already on line {self.lines[keyword]}; keep one")
        match keyword:
            case "agents":
                self.agents = len(_names(statement.words(), "agents", limits.MAX_AGENTS))
            case "discount":
                self.discount = number(" ".join(statement.words()), statement.line, False)
                limits.check_discount(self.discount)
            case "values":
                self.reward_sign = _reward_sign(" ".join(statement.words()))
            case "states":
                names = _names(statement.words(), "states", limits.MAX_STATES)
                self.states = Vocabulary("state", names)
            case "start":
                self.require("states")
                self.start = self._start(statement)
            case "actions":
                self.actions = self._for_each_agent(statement, "action")
            case "observations":
                self.observations = self._for_each_agent(statement, "observation")
        self.lines[keyword] = statement.line
        limits.check_counts(
            len(self.states.names) if "states" in self.lines else 1,
            [len(own.names) for own in self.actions],
            [len(own.names) for own in self.observations],
        )

    def require(self, *keywords: str) -> None:
        for keyword in keywords:
            if keyword not in self.lines:
                order = ", ".join(KEYWORDS)
                raise TandemError(f"'{keyword}:' is missing; a file opens with {order}")

    def _for_each_agent(self, statement: Statement, kind: str) -> list[Vocabulary]:
        self.require("agents")
        rows = statement.rows()
        if len(rows) != self.agents:
            raise TandemError(
                f"found {len(rows)} lines of {kind}s; give one for each of {self.agents} agents"
            )
        names = [_names(row, f"{kind}s", limits.MAX_JOINT_CHOICES) for _, row in rows]
        return [Vocabulary(f"{kind} of agent {agent}", own) for agent, own in enumerate(names, 1)]

    def _start(self, statement: Statement) -> Floats:
        words = statement.words()
        count = len(self.states.names)
        chosen = np.zeros(count, dtype=bool)
        lone = words[0] if len(words) == 1 else ""
        if statement.keyword in SUBSET_STARTS:
            chosen[[self.states.index(word) for word in words]] = True
            chosen ^= statement.keyword == "start exclude"
        elif lone.lower() == "uniform" and (statement.below or lone not in self.states.names):
            chosen[:] = True
        elif lone and (count > 1 or lone in ("0", *self.states.names)):
            chosen[self.states.index(lone)] = True
        else:
            return numbers(statement.rows(), [count], probability=True)[0]
        if not chosen.any():
            raise TandemError("no state is left to start in; keep at least one")
        return chosen / chosen.sum()


def _names(words: list[str], kind: str, limit: int) -> Names:
    """Declared names, or for a lone count the indices as text."""
    counted = len(words) == 1 and is_index(words[0])
    count = int(words[0]) if counted else len(words)
    if count == 0 or (len(words) == 1 and not counted and words[0][0] in "+-.0123456789"):
        found = reprlib.repr(" ".join(words))
        raise TandemError(f"found {found} for the {kind}; give a whole count from 1, or names")
    limits.require_at_most(count, limit, kind)
    names = tuple(map(str, range(count))) if counted else tuple(words)
    check_names(names)
    return names


def _reward_sign(word: str) -> float:
    if (kind := word.lower().removesuffix("s")) not in ("reward", "cost"):
        raise TandemError(f"'values:' is {reprlib.repr(word)}; give reward or cost")
    return 1.0 if kind == "reward" else -1.0
