"""Reading a .dpomdp file into a model."""

import gzip
import io
import zlib
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.dpomdp.assignments import Assignments
from tandem.plan.dpomdp.header import KEYWORDS, Header
from tandem.plan.dpomdp.syntax import Axis, LineError, Statement, number, numbers, statements
from tandem.plan.model import Model, RowSumError
from tandem.plan.problem import Floats
from tandem.util import files

GZIP_MAGIC = b"\x1f\x8b"
MAX_REWARD_OUTCOMES = 10 * limits.MAX_ENTRIES


def read_model(path: Path | str) -> Model:
    """The model in a .dpomdp file, which may be gzipped."""
    return parse_model(model_bytes(Path(path)).decode("utf-8-sig", errors="replace"), str(path))


def model_bytes(path: Path) -> bytes:
    """The file's contents, unzipped if need be."""
    data = files.read_bytes(path, limits.MAX_MODEL_BYTES)
    if data.startswith(GZIP_MAGIC):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_MODEL_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise TandemError(f"cannot unzip {path}: {error}") from error
        if len(data) > limits.MAX_MODEL_BYTES:
            megabytes = limits.MAX_MODEL_BYTES / 1e6
            raise limits.TooLargeError(f"{path} unzips to over the limit of {megabytes:g} MB")
    return data


def parse_model(text: str, source: str = "model") -> Model:
    """The model in a .dpomdp text. A fault names `source`, the line and the cause."""
    header = Header()
    body = None
    line = 0
    try:
        for statement in statements(text):
            line = statement.line
            if statement.keyword in ("t", "o", "r"):
                body = body or Body(header)
                body.read(statement)
            else:
                header.read(statement)
        line = 0
        return (body or Body(header)).model(Path(source).name)
    except TandemError as error:
        line = error.line if isinstance(error, LineError) else line
        kind = limits.TooLargeError if isinstance(error, limits.TooLargeError) else TandemError
        raise kind(f"{source}{f', line {line}' if line else ''}: {error}") from error


class Body:
    """Collects the T, O and R entries."""

    def __init__(self, header: Header) -> None:
        header.require(*(keyword for keyword in KEYWORDS if keyword != "values"))
        self.header = header
        action = Axis("joint action", header.actions)
        state = Axis("state", [header.states])
        observation = Axis("joint observation", header.observations)
        self.axes = {
            "t": (action, state, state),
            "o": (action, state, observation),
            "r": (action, state, state, observation),
        }
        self.tables = {
            key: Assignments(tuple(axis.size for axis in axes)) for key, axes in self.axes.items()
        }

    def read(self, statement: Statement) -> None:
        line, key, fields, below = statement
        axes, table = self.axes[key], self.tables[key]
        # The last field holds the numbers, but the colon before numbers on later lines is optional.
        named = len(fields) if below and fields[-1].strip() else len(fields) - 1
        if named > len(axes) and len(fields) == len(axes) + 1:
            raise LineError(
                "this line belongs to no entry; begin it with T:, O: or R:", below[0][0]
            )
        if not len(axes) - 2 <= named <= len(axes):
            form = " : ".join(axis.kind for axis in axes)
            raise TandemError(
                f"found {len(fields)} fields; expected {key.upper()}: {form} : number"
            )
        where = [axis.select(field) for axis, field in zip(axes[:named], fields, strict=False)]
        if named == len(axes):
            word = " ".join(statement.words(named)) if below else fields[-1]
            table.assign(where, number(word, line, probability=key != "r"), line)
            return

        shape = table.shape[named:]
        rows = statement.rows(named)
        shorthand = rows[0][1][0].lower() if len(rows) == 1 and len(rows[0][1]) == 1 else None
        if shorthand and key == "r":  # one reward, whatever the fields that are left out
            table.assign([*where, *[None] * len(shape)], number(shorthand, line, False), line)
        elif shorthand == "uniform":
            table.assign([*where, *[None] * len(shape)], 1 / shape[-1], line)
        elif shorthand == "identity" and shape == (shape[0], shape[0]):
            diagonal = np.arange(shape[0]) * (shape[0] + 1)
            table.assign_block(where, diagonal, np.ones(shape[0]), np.full(shape[0], line), line)
        else:
            values, lines = numbers(rows, shape, probability=key != "r")
            cells = np.flatnonzero(values)
            table.assign_block(where, cells, values[cells], lines[cells], line)

    def model(self, name: str) -> Model:
        header = self.header
        transition, observation = self._probabilities("t"), self._probabilities("o")
        try:
            return Model(
                states=header.states.names,
                actions=tuple(own.names for own in header.actions),
                observations=tuple(own.names for own in header.observations),
                start=header.start,
                transition=transition,
                observation=observation,
                reward=header.reward_sign * self._expected_reward(transition, observation),
                discount=header.discount,
                name=name,
            )
        except RowSumError as error:
            if error.table == "start":
                raise LineError(str(error), header.lines["start"]) from error
            table = self.tables["t" if error.table == "transition" else "o"]
            _, lines = table.look_up(error.row * table.shape[-1] + np.arange(table.shape[-1]))
            unset = "" if lines.any() else ", but no line sets them"
            raise LineError(f"{error}{unset}", int(lines.max())) from error

    def _probabilities(self, key: str) -> csr_array:
        table = self.tables[key]
        actions, states, outcomes = table.shape
        cells = table.candidates()
        probabilities, _ = table.look_up(cells)
        kept = probabilities > 0
        positions = np.divmod(cells[kept], outcomes)
        return csr_array((probabilities[kept], positions), shape=(actions * states, outcomes))

    def _expected_reward(self, transition: csr_array, observation: csr_array) -> Floats:
        """R(s, ja): the expectation over the next states and observations that can follow."""
        table = self.tables["r"]
        actions, states, _, observations = table.shape
        rows = actions * states
        by_observation = table.varies_along(3)
        if not by_observation and not table.varies_along(2):
            return table.look_up(np.arange(rows) * states * observations)[0].reshape(actions, -1)

        if by_observation:
            outcomes = transition.nnz * int(np.diff(observation.indptr).max())
            limits.require_at_most(outcomes, MAX_REWARD_OUTCOMES, "outcomes with their own reward")
        expected = np.zeros(rows)
        transitions = transition.tocoo()
        batch = limits.MAX_ENTRIES // 10 // (observations if by_observation else 1)
        for first in range(0, transitions.nnz, batch):
            part = slice(first, first + batch)
            row = transitions.row[part].astype(np.int64)
            arrival = transitions.col[part]
            probability = transitions.data[part]
            cells = (row * states + arrival) * observations
            if by_observation:
                seen = observation[row - row % states + arrival].tocoo()
                row = row[seen.row]
                cells = cells[seen.row] + seen.col
                probability = probability[seen.row] * seen.data
            np.add.at(expected, row, probability * table.look_up(cells)[0])
        return expected.reshape(actions, states)
