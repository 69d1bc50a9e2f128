"""Blocks of remote files that a reader has said it will read, fetched in that order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain

from recfeed._storage.pieces import Pieces
from recfeed._storage.remote_file import RemoteFile

_BRIDGED_GAP = 32 << 10  # Fetching a gap of this size costs less than another request.
_MOST_BLOCKS = 1024  # held at once, since a read searches them
_KEPT_BEHIND = 2  # A parser comes back for the start of a record that straddles blocks.


@dataclass(eq=False, slots=True)
class Block:
    """A range of a file. `data` is set once it has been requested."""

    file: RemoteFile
    start: int
    end: int
    data: Future[Pieces] | None = None

    @property
    def size(self) -> int:
        return self.end - self.start


def as_blocks(ranges: Iterable[tuple[RemoteFile, int, int]], most_size: int) -> Iterator[Block]:
    """Joins ranges that follow each other in a file, and cuts long ones into equal blocks."""
    joined: list[Block] = []
    for file, start, end in ranges:
        if start >= (end := min(end, file.size)):
            continue
        last = joined[-1] if joined else None
        if last and last.file is file and last.start <= start <= last.end + _BRIDGED_GAP:
            last.end = max(last.end, end)
        else:
            joined.append(Block(file, start, end))
    for whole in joined:
        parts = -(-whole.size // most_size)
        step = -(-whole.size // parts)
        for start in range(whole.start, whole.end, step):
            yield Block(whole.file, start, min(start + step, whole.end))


class ExpectedBlocks:
    """A block is waiting, then requested, then passed once its last byte has been read.

    Passed blocks stay until their room is needed. The caller must serialise all calls.
    """

    def __init__(self) -> None:
        self._waiting: deque[Block] = deque()
        self._requested: deque[Block] = deque()
        self._passed: deque[Block] = deque()
        self.held = 0  # the bytes of requested and passed blocks

    def add(self, blocks: Iterable[Block]) -> None:
        self._waiting.extend(blocks)

    def discard(self, unwanted: Callable[[Block], bool]) -> None:
        self._waiting, self._requested, self._passed = (
            deque(block for block in blocks if not unwanted(block))
            for blocks in (self._waiting, self._requested, self._passed)
        )
        self.held = sum(block.size for block in chain(self._requested, self._passed))

    def request_ahead(self, limit: int, request: Callable[[Block], object]) -> None:
        """Requests waiting blocks for as long as all that is held fits in `limit` bytes."""
        while self._waiting:
            while not self._has_room(limit) and len(self._passed) > _KEPT_BEHIND:
                self.held -= self._passed.popleft().size
            if not self._has_room(limit):
                return
            self._request_next(request)

    def take(
        self, file: RemoteFile, wanted: range, limit: int, request: Callable[[Block], object]
    ) -> Block | None:
        """The block that holds the first wanted byte, if one is expected."""
        for block in chain(self._requested, reversed(self._passed), self._waiting):
            if block.start <= wanted.start < block.end and block.file == file:
                break
        else:
            return None
        if block.data is None:  # The reader has jumped, so fetching goes on from there.
            self._waiting.rotate(-self._waiting.index(block))
            while not self._has_room(limit) and (oldest := self._passed or self._requested):
                self.held -= oldest.popleft().size
            self._request_next(request)
        if wanted.stop >= block.end and block in self._requested:
            self._requested.remove(block)
            self._passed.append(block)
            self.request_ahead(limit, request)
        return block

    def _has_room(self, limit: int) -> bool:
        count = len(self._requested) + len(self._passed)
        return count < _MOST_BLOCKS and self.held + self._waiting[0].size <= limit

    def _request_next(self, request: Callable[[Block], object]) -> None:
        request(block := self._waiting.popleft())
        self._requested.append(block)
        self.held += block.size
