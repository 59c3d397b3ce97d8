"""Writing a model as a .dpomdp file."""

import gzip
import itertools
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.dpomdp.reader import model_bytes
from tandem.plan.model import Model
from tandem.plan.problem import Names
from tandem.util import files


def write_model(path: Path | str, model: Model) -> None:
    """Write `model`, gzipped if the name ends in .gz. Reading it back gives the same tables."""
    path = Path(path)
    data = format_model(model).encode()
    data = _signature(data) + data
    files.write_bytes(path, gzip.compress(data, mtime=0) if path.suffix.lower() == ".gz" else data)


def _signature(body: bytes) -> bytes:
    crc = zlib.crc32(body)
    return b"# Exported by Tandem, which replaces it only while its CRC is %08x.\n" % crc


def _unedited_export(path: Path) -> bool:
    try:
        first, end, body = model_bytes(path).partition(b"\n")
    except TandemError:
        return False
    return first + end == _signature(body)


EXPORTED_MODEL = files.Kind("a model just as Tandem exported it", _unedited_export)


def format_model(model: Model) -> str:
    return "\n".join(_lines(model)) + "\n"


def _lines(model: Model) -> Iterator[str]:
    limits.check_counts(len(model.states), model.action_counts, model.observation_counts)
    observed = model.tables.observation_row
    entries = int(np.diff(model.observation.indptr)[observed].sum())
    limits.require_at_most(entries, limits.MAX_ENTRIES, "observation probabilities in a file")
    yield f"agents: {len(model.actions)}"
    yield f"discount: {float(model.discount)}"
    yield "values: reward"
    yield f"states: {_declaration(model.states)}"
    yield "start:"
    yield " ".join(map(str, model.start.tolist()))
    yield "actions:"
    yield from map(_declaration, model.actions)
    yield "observations:"
    yield from map(_declaration, model.observations)

    states = model.states
    actions = [" ".join(joint) for joint in itertools.product(*model.actions)]
    observations = [" ".join(joint) for joint in itertools.product(*model.observations)]
    for key, table, outcomes in (
        ("T", model.transition, states),
        ("O", model.observation[observed], observations),
    ):
        cells = table.tocoo(copy=True)
        cells.sum_duplicates()
        for row, column, probability in zip(cells.row, cells.col, cells.data, strict=True):
            action, state = divmod(int(row), len(states))
            yield f"{key}: {actions[action]} : {states[state]} : {outcomes[column]} : {probability}"
    for action, state in zip(*model.reward.nonzero(), strict=True):
        yield f"R: {actions[action]} : {states[state]} : * : * : {model.reward[action, state]}"


def _declaration(names: Names) -> str:
    if names == tuple(map(str, range(len(names)))):
        return str(len(names))
    if len(names) == 1 and names[0].isdecimal():
        raise TandemError(
            f"the lone name '{names[0]}' would be read as a count; begin it with a letter"
        )
    return " ".join(names)
