"""The parts of Google Cloud Storage and the Hugging Face Hub that their clients need for reading.

Each serves a folder on loopback.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@contextmanager
def serving(handler):
    """Set the server's `folder` before use. `sent` has the length of each body of file content."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.asked, server.sent = [], []
        server.refusal = lambda action, name: None  # May give a status.
        server.is_encoded = False
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        parts = urlsplit(self.path)
        for pattern, action in self.ROUTES.items():
            if match := re.fullmatch(pattern, unquote(parts.path)):
                self.server.asked.append((action, match[1]))
                if status := self.server.refusal(action, match[1]):
                    return self.refuse(status)
                path = self.server.folder / match[1]
                return getattr(self, action)(path, dict(parse_qsl(parts.query)))
        return self.refuse(404)

    def refuse(self, status):
        self.reply({"error": {"code": status, "message": "The caller may not"}}, status)

    def reply(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def read(self, path, query):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        headers = {"Content-Range": f"bytes {first}-{first + len(body) - 1}/{path.stat().st_size}"}
        if self.server.is_encoded:
            # GCS gives the stored bytes to a client that accepts gzip, and others get no ranges.
            assert "gzip" in self.headers["Accept-Encoding"]
            headers["Content-Encoding"] = "gzip"
        self.server.sent.append(len(body))
        self.reply(body, 206, headers)

    def name(self, path):
        return str(path.relative_to(self.server.folder))


class Gcs(_Handler):
    """The JSON API, for a bucket named "bucket"."""

    ROUTES = {  # noqa: RUF012
        "/storage/v1/b/bucket/o/?()": "list",
        "/storage/v1/b/bucket/o/(.+)": "stat",
        "/download/storage/v1/b/bucket/o/(.+)": "read",
    }

    def list(self, root, query):
        folder, _, start = query.get("prefix", "").rpartition("/")
        found = sorted((root / folder).glob(start + "*"))
        items = [self.describe(path) for path in found if path.is_file()]
        prefixes = [self.name(path) + "/" for path in found if path.is_dir()]
        self.reply({"kind": "storage#objects", "items": items, "prefixes": prefixes})

    def stat(self, path, query):
        self.reply(self.describe(path)) if path.is_file() else self.refuse(404)

    def describe(self, path):
        info = path.stat()
        described = {"bucket": "bucket", "name": self.name(path), "size": str(info.st_size)}
        encoding = {"contentEncoding": "gzip"} if self.server.is_encoded else {}
        return {**described, "generation": str(info.st_mtime_ns), **encoding}


class Hub(_Handler):
    """A dataset named "me/data", whose files are behind redirects to signed URLs."""

    ROUTES = {  # noqa: RUF012
        r"/api/datasets/me/data()(?:/revision/\w+)?": "describe",
        r"/api/datasets/me/data/tree/\w+/?(.*)": "list",
        r"/datasets/me/data/resolve/\w+/(.+)": "resolve",
        "/cdn/(.+)": "read",
    }

    def describe(self, root, query):
        self.reply({"id": "me/data", "sha": "0" * 40})

    def list(self, folder, query):
        if not folder.is_dir():
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})
        found = folder.rglob("*") if query["recursive"].lower() == "true" else folder.iterdir()
        entries = [
            {
                "type": "directory" if path.is_dir() else "file",
                "path": self.name(path),
                "size": path.stat().st_size,
                "oid": "0" * 40,
            }
            for path in sorted(found)
        ]
        return self.reply(entries)

    def resolve(self, path, query):
        self.reply(b"", 302, {"Location": f"/cdn/{self.name(path)}?signature=HUSH"})
