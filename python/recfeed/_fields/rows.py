"""The rows of a batch, before and after the policy for bad samples is applied."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import Error


class RawBatch(NamedTuple):
    """A batch as a pipeline hands it over."""

    rows: int
    positions: NDArray[np.int64]
    outputs: list[list[Any]]  # of each field that C fills
    faults: list[tuple[int, bool, Error]]  # by row; the flag says that the sample was replaced
    fatal: Exception | None  # If there is one, only `rows` is set.


class Rows(NamedTuple):
    """Which rows of a raw batch are delivered, and which of those hold a sample."""

    indices: NDArray[np.int64]
    valid: NDArray[np.bool_]
    kept: NDArray[np.bool_] | None  # None if all are. The other two have only those.

    @property
    def raw_count(self) -> int:
        return len(self.valid if self.kept is None else self.kept)


def keep_offsets(offsets: NDArray[np.int64], rows: Rows) -> NDArray[np.int64]:
    """The offsets of a ragged column. A row that is dropped is empty, so no value need move."""
    return offsets if rows.kept is None else offsets[np.append(rows.kept, True)]


def keep(values: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """Closes up the rows that are kept in place, since a copy would not be within the limit."""
    if rows.kept is None:
        return values
    sources = np.flatnonzero(rows.kept)
    if values[0:1].nbytes < 4096:
        values[: len(sources)] = values[sources]
    else:
        for target, source in enumerate(sources.tolist()):
            if target != source:
                values[target] = values[source]
    return values[: len(sources)]
