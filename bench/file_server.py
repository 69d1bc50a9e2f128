"""Serves a folder over HTTP on loopback, as slowly or as badly as it is told to."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

Headers = dict[str, str]


class FileServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, folder: Path, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.folder = folder
        self.delay = delay  # in seconds, before each reply
        self.ranges = True
        self.most_range = 1 << 62  # A longer range is answered with its start.
        self.framing = "length"  # of a file's body; or "chunks" or "none", which have no ranges
        self.token: str | None = None  # What the Authorization header must say.
        self.faults: list[str] = []  # for the next requests: "busy", "drop", "cut", "short" or ""
        # May give a status and headers to answer a request with, in place of its file.
        self.intercept: Callable[[BaseHTTPRequestHandler], tuple[int, Headers] | None] | None = None
        self.more_headers: Callable[[], Headers] = dict  # for each reply with a file
        self.sent: list[int] = []  # the length of each body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FileServer

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        server = self.server
        time.sleep(server.delay)
        path = server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        fault = ""
        with suppress(IndexError):
            fault = server.faults.pop(0)
        if fault == "drop":
            self.close_connection = True
        elif fault == "busy":
            self.send_error(503)
        elif server.intercept and (answer := server.intercept(self)):
            self._send_head(answer[0], 0, answer[1])
        elif self.headers["Authorization"] != server.token:
            self.send_error(403)
        elif path.is_dir():
            page = "".join(f'<a href="{name}">{name}</a>' for name in os.listdir(path)).encode()
            self._send_head(200, len(page), {"Content-Type": "text/html"})
            self.wfile.write(page)
        elif path.is_file() and server.framing != "length":
            self._send_unmeasured(path.read_bytes())
        elif path.is_file():
            self._send_file(path, fault)
        else:
            self.send_error(404)

    def do_CONNECT(self) -> None:
        self.send_error(407)

    def _send_file(self, path: Path, fault: str) -> None:
        info = path.stat()
        status, start, end, headers = 200, 0, info.st_size, {"ETag": f'"{info.st_mtime_ns}"'}
        headers |= self.server.more_headers()
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if wanted and self.server.ranges:
            status, start, end = 206, int(wanted[1]), min(int(wanted[2]) + 1, end)
            end = min(end, start + self.server.most_range)
            if start >= end:
                self._send_head(416, 0, headers)
                return
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{info.st_size}"
        length = (end - start) // 2 if fault in ("cut", "short") else end - start
        self.server.sent.append(length)
        self._send_head(status, length if fault == "short" else end - start, headers)
        if length:
            with path.open("rb") as file:
                self.connection.sendfile(file, start, length)
        self.close_connection = fault == "cut"

    def _send_unmeasured(self, body: bytes) -> None:
        self.send_response(200)
        if self.server.framing == "chunks":
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def _send_head(self, status: int, length: int, headers: Headers) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(length), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
