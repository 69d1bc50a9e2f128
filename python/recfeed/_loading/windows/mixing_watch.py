"""Notices when a shuffle in windows leaves batches badly mixed.

The sizes of files cannot tell: one large compressed file is harmless if it was shuffled when it was
written. So the watch takes probes of consecutive rows, spread over the pass, and compares how often
two rows have the same label within a probe and across probes. A true shuffle makes those equal.
"""

from collections import Counter
from typing import Any

from numpy.typing import NDArray

from recfeed._base.log import logger
from recfeed._loading.windows.extents import Access

_PROBE_ROWS = 128
_PROBES_IN_A_PASS = 64
# The labels of a probe correlate by 1/n if they are as varied as n independent draws.
_MOST_CORRELATION = 1 / 64
# A margin for chance, which shrinks as more probes are seen. It is enough even for two labels.
_DOUBT = 1 / 4

_REMEDIES: dict[Access, str] = {
    "blocks": "raise shuffle_window, or copy the files to a local disk",
    "shards": "raise shuffle_window, store the data uncompressed, or write it in a shuffled order "
    "or in more shards",
    "streams": "raise shuffle_window, use a server that supports ranges, or copy the files to a "
    "local disk uncompressed",
}


class MixingWatch:
    """Watches one pass of one rank.

    Attributes:
        next_row: The row of the pass from which batches are wanted.
    """

    def __init__(self, rows: int, access: Access, path: str, what: str) -> None:
        """`what` is the plural for what rows have in common, such as "labels"."""
        self._spacing = max(rows // _PROBES_IN_A_PASS - _PROBE_ROWS, 0)
        self._access, self._path, self._what = access, path, what
        self.next_row = 0
        self._probe: list[Any] = []
        self._seen: Counter[Any] = Counter()
        self._probes = self._equal_within = self._equal_across = self._distinct = 0

    def warns_of(self, labels: NDArray[Any], end_row: int) -> bool:
        """Takes those of the batch that ends at `end_row`. Returns True if it has warned."""
        self._probe += labels[: _PROBE_ROWS - len(self._probe)].tolist()
        if len(self._probe) < _PROBE_ROWS:
            return False
        counts = Counter(self._probe)
        self._probe, self.next_row = [], end_row + self._spacing
        self._probes += 1
        self._distinct += len(counts)
        self._equal_within += sum(count * (count - 1) for count in counts.values())
        self._equal_across += 2 * sum(count * self._seen[label] for label, count in counts.items())
        self._seen.update(counts)
        if not self._is_badly_mixed():
            return False
        logger.warning(
            "%s: the batches are badly mixed: on average %d consecutive rows have %d of the %d %s "
            "seen so far, since compressed and remote data is shuffled only within windows; %s",
            self._path,
            _PROBE_ROWS,
            round(self._distinct / self._probes),
            len(self._seen),
            self._what,
            _REMEDIES[self._access],
        )
        return True

    def _is_badly_mixed(self) -> bool:
        if (others := self._probes - 1) < 1:
            return False
        within = self._equal_within / (self._probes * _PROBE_ROWS * (_PROBE_ROWS - 1))
        across = self._equal_across / (self._probes * others * _PROBE_ROWS**2)
        return within - across > (1 - across) * (_MOST_CORRELATION + _DOUBT / others)
