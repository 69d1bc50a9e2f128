"""Single requests to an HTTP server. Importing this needs fsspec and aiohttp."""

import asyncio
import errno
import re
import time
import weakref
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar, cast

import aiohttp
from fsspec.asyn import sync
from fsspec.config import apply_config

from recfeed._base.log import logger
from recfeed._storage.failures import status_error
from recfeed._storage.http_routing import as_written, session_options
from recfeed._storage.pieces import Pieces
from recfeed._storage.remote_file import SAMPLE_BYTES, Evidence, RemoteFile, Sample
from recfeed._storage.stores import Store
from recfeed._storage.urls import display_name

_T = TypeVar("_T")

_SILENCE_SECONDS = 30
_MOST_OPEN_REPLIES = 16
_MOST_REDIRECTS = 50
_SKIPPED_AT_ONCE = 1 << 20
_LEAST_PIECE = 128 << 10  # Each piece costs its reader a call, so smaller ones are joined.


@dataclass
class _Reply:
    """An HTTP response whose body is being read."""

    file: RemoteFile
    response: aiohttp.ClientResponse
    offset: int  # where the body's next byte lies in the file
    end: int  # where the body ends, which a server may put before the end that was asked for

    async def read(self, start: int, end: int) -> list[bytes]:
        while self.offset < start:
            await self._next_piece(min(self.offset + _SKIPPED_AT_ONCE, start))
        pieces, end = [], min(end, self.end)
        while self.offset < end:
            pieces.append(await self._next_piece(end))
        return pieces

    async def _next_piece(self, end: int) -> bytes:
        chunks, enough, body = [], min(self.offset + _LEAST_PIECE, end), self.response.content
        while self.offset < enough:
            if end == self.end:  # `read` would join all that has come, which is a copy.
                chunk, ends_http_chunk = await body.readchunk()
            else:
                chunk, ends_http_chunk = await body.read(end - self.offset), False
            if not (chunk or ends_http_chunk):
                raise OSError(f"the reply ended at offset {self.offset}, before {end}")
            chunks.append(chunk)
            self.offset += len(chunk)
        return b"".join(chunks)


class HttpStore(Store):
    """An HTTP server, to which recfeed makes its own requests on fsspec's session.

    fsspec's `info` reports every failure as a missing file. Its `cat_file` does not look whether
    the server honoured the range, and so may return the whole file.
    """

    def __init__(self, root: str, options: dict[str, Any]) -> None:
        super().__init__(root, options)
        self._has_warned = False
        # Unfinished replies of servers without ranges. Only the event loop touches them.
        self._open_replies: list[_Reply] = []
        # The finalizer runs at exit too, where aiohttp would complain of each reply left open.
        in_loop = self._system.loop.call_soon_threadsafe
        weakref.finalize(self, in_loop, _close_all, self._open_replies)

    def stat(self, url: str, known: RemoteFile | None = None) -> RemoteFile:
        return self._run(self._stat, url, known)

    def fetch(self, file: RemoteFile, start: int, end: int) -> Pieces:
        return self._run(self._fetch, file, start, end)

    def is_folder(self, url: str) -> bool:
        return url.endswith("/")

    def _make_system(self, **changed: Any) -> Any:
        options = apply_config(self._class, self._options)
        given = dict(options.get("client_kwargs") or {})
        # aiohttp sends a session's login to any site that it is redirected to, but not a request's.
        login = given.pop("auth", None)
        if login and not options.get("auth") and "@" not in self._root:
            changed["auth"] = login
        return super()._make_system(client_kwargs=session_options(given), **changed)

    def _run(self, request: Callable[..., Awaitable[_T]], *arguments: object) -> _T:
        return cast(_T, sync(self._system.loop, request, *arguments))

    async def _get(self, url: str, start: int, end: int) -> aiohttp.ClientResponse:
        options = {"max_redirects": _MOST_REDIRECTS, **self._system.kwargs}
        wanted = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        options["headers"] = {**options.get("headers", {}), **wanted}
        if "timeout" not in self._system.client_kwargs:
            # aiohttp's default limits the whole reply, which without ranges may last an epoch.
            limit = aiohttp.ClientTimeout(sock_connect=_SILENCE_SECONDS, sock_read=_SILENCE_SECONDS)
            options.setdefault("timeout", limit)
        session: aiohttp.ClientSession = await self._system.set_session()
        try:
            # Offsets count stored bytes, also in a gzip file that is served with Content-Encoding.
            response = await session.get(as_written(url), auto_decompress=False, **options)
        except (aiohttp.TooManyRedirects, aiohttp.RedirectClientError):
            reason = "the server redirects without end, or to something that is no HTTP URL"
            raise OSError(errno.EINVAL, reason, url) from None
        if response.status in (200, 206, 416):
            return response
        response.release()  # Keeps the connection, if the body has come.
        raise status_error(response.status, response.reason or "", url, _retry_after(response))

    async def _stat(self, url: str, known: RemoteFile | None) -> RemoteFile:
        """Uses GET: a signed URL allows no HEAD, and only a trial shows that ranges work."""
        async with await self._get(url, 0, SAMPLE_BYTES) as response:
            _, end, size = _extent(response)
            head = await _head_of(response, end)
            if size is None:
                size = len(head) + await _count_rest(response, url)
        if known and size == known.size and await self._is_copy_of(known, response):
            return known
        evidence = Evidence(_time(response, "Last-Modified"), _time(response, "Date"))
        evidence.add_sample(head, len(head))
        is_encoded = response.headers.get("Content-Encoding", "").lower() == "gzip"
        has_ranges = response.status != 200
        return RemoteFile(url, size, _version(response), has_ranges, is_encoded, evidence)

    async def _fetch(self, file: RemoteFile, start: int, end: int) -> Pieces:
        pieces = []
        while start < end:
            reply = self._take_open_reply(file, start) or await self._ask(file, start, end)
            try:
                pieces += await reply.read(start, end)
            except BaseException:
                reply.response.close()
                raise
            start = reply.offset
            self._put_away(reply)
        if file.evidence and file.has_ranges:
            file.evidence.add_sample(b"".join(piece[-SAMPLE_BYTES:] for piece in pieces[-2:]), end)
        return Pieces(pieces)

    def _take_open_reply(self, file: RemoteFile, start: int) -> _Reply | None:
        usable = [r for r in self._open_replies if r.file == file and r.offset <= start]
        if nearest := max(usable, key=lambda reply: reply.offset, default=None):
            self._open_replies.remove(nearest)
        return nearest

    def _put_away(self, reply: _Reply) -> None:
        if reply.response.status == 200 and reply.offset < reply.end:
            self._open_replies.append(reply)
            if len(self._open_replies) > _MOST_OPEN_REPLIES:
                self._open_replies.pop(0).response.close()
        else:
            reply.response.release()

    async def _ask(self, file: RemoteFile, start: int, end: int, vouched: bool = False) -> _Reply:
        """With `vouched`, the reply may have any version."""
        response = await self._get(file.url, start, end)
        try:
            first, body_end, size = _extent(response)
            if size not in (None, file.size) or not (
                vouched or await self._is_copy_of(file, response)
            ):
                reason = "the file was changed or replaced while being read; open it again"
                raise OSError(errno.ESTALE, reason, file.url)
            body_end = file.size if body_end is None else body_end
            if not first <= start < body_end:
                raise OSError(f"the reply has offsets {first} to {body_end}, and not {start}")
        except BaseException:
            response.close()
            raise
        return _Reply(file, response, first, body_end)

    async def _is_copy_of(self, file: RemoteFile, response: aiohttp.ClientResponse) -> bool:
        """A site's servers may each have their own ETag, so a new one is judged by the content."""
        version, evidence = _version(response), file.evidence
        if version == file.version or (evidence and version in evidence.aliases):
            return True
        modified = _time(response, "Last-Modified")
        if not evidence or evidence.is_newer(modified):
            return False
        if not all(await asyncio.gather(*(self._still_has(file, s) for s in evidence.samples))):
            return False
        evidence.add_alias(version)
        if not (evidence.is_as_old(modified) or self._has_warned):
            self._has_warned = True
            logger.warning(
                "%s has a new ETag, as it may on another of the site's servers. The samples of it "
                "that were compared are unchanged, so it is read on; if it was rewritten, open "
                "the dataset again",
                display_name(file.url),
            )
        return True

    async def _still_has(self, file: RemoteFile, sample: Sample) -> bool:
        reply = await self._ask(file, sample.start, sample.end, vouched=True)
        async with reply.response:
            return zlib.crc32(b"".join(await reply.read(sample.start, sample.end))) == sample.crc


def _close_all(replies: list[_Reply]) -> None:
    while replies:
        replies.pop().response.close()


async def _head_of(response: aiohttp.ClientResponse, end: int | None) -> bytes:
    """The first bytes of a body that ends at `end`, if that is known."""
    try:
        return await response.content.readexactly(
            SAMPLE_BYTES if end is None else min(end, SAMPLE_BYTES)
        )
    except asyncio.IncompleteReadError as error:
        if end is None:
            return error.partial
        raise OSError(f"the reply ended at offset {len(error.partial)}, before {end}") from None


async def _count_rest(response: aiohttp.ClientResponse, url: str) -> int:
    if "chunked" not in response.headers.get("Transfer-Encoding", "").lower():
        reason = (
            "the server sends neither a length nor chunks, so a dropped connection "
            "cannot be told from the end of the file; download the file first"
        )
        raise OSError(errno.EINVAL, reason, url)
    return sum([len(chunk) async for chunk in response.content.iter_any()])


def _extent(response: aiohttp.ClientResponse) -> tuple[int, int | None, int | None]:
    """Where the body starts and ends in the file, and the size of the file, as far as stated."""
    if response.status == 416:
        return 0, 0, 0
    if response.status == 200:
        return 0, response.content_length, response.content_length
    stated = response.headers.get("Content-Range", "")
    if not (match := re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", stated)):
        raise OSError(f"the reply has no usable Content-Range: {stated!r}")
    return int(match[1]), min(int(match[2]) + 1, int(match[3])), int(match[3])


def _version(response: aiohttp.ClientResponse) -> str:
    return response.headers.get("ETag") or response.headers.get("Last-Modified", "")


def _time(response: aiohttp.ClientResponse, header: str) -> float | None:
    try:
        parsed = parsedate_tz(response.headers.get(header, ""))
        return mktime_tz(parsed) if parsed else None
    except (OverflowError, ValueError):
        return None


def _retry_after(response: aiohttp.ClientResponse) -> float:
    """In seconds. The header gives either those or a date, by the server's clock."""
    if (until := _time(response, "Retry-After")) is not None:
        return until - (_time(response, "Date") or time.time())
    stated = response.headers.get("Retry-After", "").strip()
    return float(stated) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", stated) else 0
