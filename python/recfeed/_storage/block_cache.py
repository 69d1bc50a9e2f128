"""Serves small reads of remote files from large requests that are made ahead of need.

Sequential reads of a file form a read-ahead stream. A new stream fetches little, which suits
random access. The further a stream is read, the larger its blocks and the more are under way.
A reader that knows what it will read says so with `expect`, and then just that is fetched.
"""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from recfeed._base.cancellation import waits
from recfeed._storage.daemon_pool import DaemonPool
from recfeed._storage.expected_blocks import Block, ExpectedBlocks, as_blocks
from recfeed._storage.pieces import Pieces
from recfeed._storage.remote_file import RemoteFile
from recfeed._storage.storage import Storage
from recfeed._storage.waiting import result_of

_LEAST_BLOCK, _MOST_BLOCK = 64 << 10, 2 << 20
_LEAST_GAP = 256 << 10  # Fetching a gap of this size costs less than another request.
_MOST_HELD = 80 << 20
_MOST_AHEAD = 16 << 20
_SAFE_AHEAD = 6 << 20  # Fits in _MOST_HELD for all eight shards that a shuffle reads in turn.
_MOST_STREAMS = 16
_MOST_EXPECTED = 48 << 20  # Leaves room in _MOST_HELD for the longest stream.
_MOST_REQUESTS, _MOST_UNDER_WAY = 32, 16 << 20

# Each request under way may hold one more block: a client's copy, or a dropped stream's block.
_MOST_BYTES = _MOST_HELD + _MOST_UNDER_WAY


class _ReadAhead:
    """One read-ahead stream: consecutive blocks of a file, around the offset last read."""

    def __init__(self, file: RemoteFile, offset: int, distance: int) -> None:
        self.file = file
        self.blocks: deque[Block] = deque()
        self.end = offset
        self.distance = distance  # How far ahead to fetch. Grows as the stream is read.
        self.ahead = 0  # The distance in effect, after sharing memory with the other streams.
        self._origin = self._last_read = offset
        self._grow_at: int | None = None  # The end of the furthest block read.

    @property
    def start(self) -> int:
        return self.blocks[0].start if self.blocks else self.end

    @property
    def held(self) -> int:
        return self.end - self.start

    @property
    def bytes_read(self) -> int:
        return self._last_read - self._origin

    @property
    def is_finished(self) -> bool:
        """Whether the last block of the file has been read from."""
        return self._grow_at == self.file.size

    def covers(self, file: RemoteFile, offset: int) -> bool:
        gap = min(max(self.distance, _LEAST_GAP), _MOST_BLOCK)
        return file is self.file and self.start <= offset < self.end + gap

    def move_to(self, offset: int) -> None:
        # A parser looks at the end of a record and then comes back for the payload.
        passed = min(offset, self._last_read) - max(self.ahead // 8, _LEAST_GAP)
        while self.blocks and self.blocks[0].end <= passed:
            self.blocks.popleft()
        self._last_read = offset
        if self._grow_at is not None and offset >= self._grow_at:
            allowed = min(max(self.bytes_read // 2, _SAFE_AHEAD), _MOST_AHEAD)
            self.distance = min(8 * max(self.distance, _LEAST_BLOCK), allowed)

    def block_at(self, offset: int) -> Block:
        block = next(block for block in self.blocks if offset < block.end)
        self._grow_at = max(block.end, self._grow_at or 0)
        return block


class _ProcessState:
    """The part of a cache that a child of fork must not inherit."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.lock = threading.Lock()
        self.pool = DaemonPool(_MOST_REQUESTS, _MOST_UNDER_WAY, "recfeed-fetch")
        self.streams: list[_ReadAhead] = []  # Least recently read first.
        self.expected = ExpectedBlocks()
        self.closed = threading.Event()

    def request(self, block: Block) -> None:
        fetch = partial(_fetch, self._storage, block.file, block.start, block.end, self.closed)
        block.data = self.pool.submit(fetch, block.size)


class BlockCache:
    """Reads a dataset's remote files, for all of its threads."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._files: dict[str, RemoteFile] = {}
        self._total_size = 0
        self._states: dict[int, _ProcessState] = {}
        self._closed = False

    def open(self, url: str) -> RemoteFile:
        file = self._storage.stat(url, self._files.get(url))
        with self._state().lock:
            self._files[url] = file
            self._total_size += file.size
        return file

    def file_at(self, location: str) -> RemoteFile | None:
        """The file as last opened, if it is remote."""
        return self._files.get(location)

    def recall(self, files: Iterable[RemoteFile | None]) -> None:
        """Takes what another process opened, so that `open` knows another server's copy of it."""
        self._files.update((file.url, file) for file in files if file)

    @property
    def most_bytes(self) -> int:
        """The most memory that the cache may hold."""
        return min(_MOST_BYTES, 2 * self._total_size)

    @contextmanager
    def expect(self, ranges: Iterable[tuple[str, int, int]]) -> Iterator[None]:
        """Fetches byte ranges, each a `(url, start, end)`, for the reads inside the `with` block.

        Give them roughly in the order of reading. They may add up to any size: as some are read,
        more are fetched. Reads of other bytes work as usual, and so do reads of local files and of
        servers without ranges, whose ranges are ignored. Threads may expect ranges at once.
        """
        remote = (
            (file, start, end)
            for url, start, end in ranges
            if (file := self._files.get(url)) and file.has_ranges
        )
        blocks, state = list(as_blocks(remote, _MOST_BLOCK)), self._state()
        try:
            with state.lock:
                self._require_open()
                state.expected.add(blocks)
                self._request_expected(state)
            yield
        finally:
            if state is self._state():  # In a child of fork, the lock may be held for ever.
                with state.lock:
                    state.expected.discard(set(blocks).__contains__)
                    self._request_expected(state)

    def read(self, file: RemoteFile, offset: int, size: int) -> memoryview:
        """Returns between 1 and `size` bytes from `offset`."""
        state, stream, wanted = self._state(), None, range(offset, offset + size)
        with state.lock:
            self._require_open()
            if block := state.expected.take(file, wanted, self._expected_limit, state.request):
                self._make_room(state)
            else:
                stream = self._stream_for(state.streams, file, offset)
                self._extend(state, stream, offset, size)
                block = stream.block_at(offset)
        assert block.data
        try:
            return result_of(block.data).at(offset - block.start)[:size]
        except Exception:
            with state.lock:  # Drop what failed, so that the next read makes a new request.
                state.streams[:] = [other for other in state.streams if other is not stream]
                state.expected.discard(_has_failed)
            self._require_open()
            raise

    def clear(self) -> None:
        state = self._state()
        with state.lock:
            state.streams.clear()
            state.expected = ExpectedBlocks()

    def close(self) -> None:
        """Drops the blocks and ends the threads, without waiting for requests under way."""
        self._closed = True
        self.clear()  # Takes the lock, so no read is still submitting requests after this.
        self._state().pool.close()
        self._state().closed.set()

    def _state(self) -> _ProcessState:
        """A child of fork starts afresh, because the pool's threads do not survive a fork."""
        process = os.getpid()
        state = self._states.get(process)
        return state or self._states.setdefault(process, _ProcessState(self._storage))

    def _require_open(self) -> None:
        if self._closed:
            raise ValueError("the dataset is closed")

    @property
    def _expected_limit(self) -> int:
        return min(_MOST_EXPECTED, self._total_size)

    def _request_expected(self, state: _ProcessState) -> None:
        state.expected.request_ahead(self._expected_limit, state.request)
        self._make_room(state)

    @staticmethod
    def _stream_for(streams: list[_ReadAhead], file: RemoteFile, offset: int) -> _ReadAhead:
        if stream := next((t for t in reversed(streams) if t.covers(file, offset)), None):
            streams.remove(stream)
        else:
            # A reader that has just gone a long way through one shard will do so in the next.
            is_bulk = streams and streams[-1].bytes_read >= _MOST_BLOCK // 2
            stream = _ReadAhead(file, offset, _SAFE_AHEAD if is_bulk else 0)
        streams.append(stream)
        stream.move_to(offset)
        return stream

    def _extend(self, state: _ProcessState, stream: _ReadAhead, offset: int, size: int) -> None:
        streams, file = state.streams, stream.file
        sharing = sum(other.distance >= _MOST_BLOCK and not other.is_finished for other in streams)
        # A third of a stream's share is for the blocks at either end of what lies ahead.
        ahead = min(max(stream.distance, size), _MOST_AHEAD, _MOST_HELD * 2 // 3 // max(sharing, 1))
        stream.ahead = ahead
        # Without ranges there is one reply to read from, and so one block at a time.
        horizon = min(offset + (ahead if file.has_ranges else 1), file.size)
        if stream.end >= horizon:
            return
        step = min(max(ahead // 4, min(size, ahead), _LEAST_BLOCK), _MOST_BLOCK)
        while stream.end < horizon:
            start = stream.end
            end = min(max(start + step, 0 if file.has_ranges else horizon), file.size)
            state.request(block := Block(file, start, end))
            stream.blocks.append(block)
            stream.end = end
        self._make_room(state)

    def _make_room(self, state: _ProcessState) -> None:
        """Shortens streams instead of dropping them: a shuffle comes back to each in turn."""
        streams = state.streams
        del streams[:-_MOST_STREAMS]
        limit = min(_MOST_HELD, self.most_bytes) - state.expected.held
        while sum(stream.held for stream in streams) > limit and len(streams) > 1:
            if finished := next((stream for stream in streams[:-1] if stream.is_finished), None):
                streams.remove(finished)
                continue
            longest = max(streams[:-1], key=lambda stream: stream.held)
            if longest.blocks:
                longest.end = longest.blocks.pop().start
            if not longest.blocks:
                streams.remove(longest)


def _fetch(
    storage: Storage, file: RemoteFile, start: int, end: int, closed: threading.Event
) -> Pieces:
    """Runs on the pool. It must not refer to the block, or a dropped one would still be fetched."""
    waits.still_wanted = lambda: not closed.is_set()
    return storage.fetch(file, start, end)


def _has_failed(block: Block) -> bool:
    return bool(block.data and block.data.done() and block.data.exception())
