"""A table filled by entries that may hold wildcards and overwrite one another."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import prod

import numpy as np

from tandem.plan import limits
from tandem.plan.problem import Floats, Ints

Selection = Sequence[int] | None
"""The indices that an entry names along one axis, or None for all of them."""

Pattern = tuple[bool, ...]
"""Which axes an entry names."""


class Assignments:
    """Keeps wildcards unexpanded, so that `R: * : * : 5 : * : 1` costs one entry at any size.

    A cell's key is its flat index. An entry's key is that of its first cell. Of the entries that
    cover a cell the one of highest rank wins, which is the one from the latest line.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self._count = 0
        self._entries: dict[Pattern, tuple[array[int], array[float], array[int]]] = defaultdict(
            lambda: (array("q"), array("d"), array("q"))
        )

    def assign(self, where: Sequence[Selection], value: float, line: int) -> None:
        """Give one value to every selected cell."""
        new_keys = self._keys(where, 1)
        keys, values, ranks = self._entries[tuple([part is not None for part in where])]
        for key in new_keys:
            keys.append(key)
            values.append(value)
            ranks.append(2 * line)

    def assign_block(
        self, where: Sequence[Selection], cells: Ints, numbers: Floats, lines: Ints, line: int
    ) -> None:
        """Fill the axes after `where`, from `line` on: `numbers` at flat `cells`, elsewhere 0."""
        filled = len(self.shape) - len(where)
        self.assign([*where, *[None] * filled], 0.0, line)
        blocks = np.array(self._keys(where, max(len(cells), 1)))
        keys, values, ranks = self._entries[(*(p is not None for p in where), *[True] * filled)]
        keys.frombytes(np.add.outer(blocks, cells).tobytes())
        values.frombytes(np.tile(numbers, len(blocks)).tobytes())
        ranks.frombytes(np.tile(2 * lines + 1, len(blocks)).tobytes())

    def varies_along(self, axis: int) -> bool:
        return any(pattern[axis] for pattern in self._entries)

    def candidates(self) -> Ints:
        """The sorted keys of the cells that any entry sets to other than 0."""
        # A `uniform` for every row that later rows replace must not count as a dense table.
        width = self.shape[-1]
        rows = np.arange(prod(self.shape[:-1])) * width
        whole_rows = [pattern for pattern in self._latest if not pattern[-1]]
        filled = rows[self.look_up(rows, whole_rows)[0] != 0]
        spans = [(filled, [len(self.shape) - 1])] + [
            (keys[values != 0], [axis for axis, named in enumerate(pattern) if not named])
            for pattern, (keys, values, _) in self._latest.items()
            if pattern[-1]
        ]
        count = sum(len(cells) * prod(self.shape[axis] for axis in wild) for cells, wild in spans)
        limits.require_at_most(count, limits.MAX_ENTRIES, "probabilities above 0")
        found = []
        for cells, wild in spans:
            for axis in wild:
                offsets = np.arange(self.shape[axis]) * self._strides[axis]
                cells = np.add.outer(cells, offsets).ravel()
            found.append(cells)
        return np.unique(np.concatenate(found))

    def look_up(self, cells: Ints, patterns: list[Pattern] | None = None) -> tuple[Floats, Ints]:
        """Each cell's final value and the line that set it. Both are 0 where no line did."""
        final = np.zeros(len(cells))
        final_rank = np.zeros(len(cells), np.int64)
        for pattern in self._latest if patterns is None else patterns:
            keys, values, ranks = self._latest[pattern]
            wanted = cells.copy()
            for named, size, stride in zip(pattern, self.shape, self._strides, strict=True):
                if not named:
                    wanted -= cells // stride % size * stride
            entry = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            wins = (keys[entry] == wanted) & (ranks[entry] > final_rank)
            final[wins], final_rank[wins] = values[entry[wins]], ranks[entry[wins]]
        return final, final_rank // 2

    def _keys(self, where: Sequence[Selection], entries_each: int) -> list[int]:
        self._count += entries_each * prod([len(part) for part in where if part is not None])
        limits.stop_past(self._count, limits.MAX_ENTRIES, "entries in one table")
        keys = [0]
        for part, stride in zip(where, self._strides, strict=False):
            if part is not None:
                keys = [key + index * stride for key in keys for index in part]
        return keys

    @cached_property
    def _latest(self) -> dict[Pattern, tuple[Ints, Floats, Ints]]:
        """The entries of each pattern, sorted by key, without those that were overwritten."""
        latest = {}
        for pattern, columns in self._entries.items():
            keys, values, ranks = (np.asarray(column)[::-1] for column in columns)
            if len(keys):
                keys, kept = np.unique(keys, return_index=True)
                latest[pattern] = keys, values[kept], ranks[kept]
        return latest
