"""An HTTP server on loopback that misbehaves on request."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.redirects = {}
        self.statuses = []  # answered first, one a request
        self.cuts = []  # after how many bytes the connection drops, one a request
        self.headers = {}
        self.honours_ranges = True
        self.sends_etag = True
        self.ranges = []  # each request's Range header

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def offer(self, path, content):
        self.files[path] = content
        return self.url + path


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path, wanted = self.server, self.path.partition("?")[0], self.headers["Range"]
        server.ranges.append(wanted)
        if server.statuses:
            return self._answer(server.statuses.pop(0))
        if path in server.redirects:
            return self._answer(302, {"Location": server.redirects[path]})
        if path not in server.files:
            return self._answer(404)
        content = server.files[path]
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        headers = server.headers | ({"ETag": etag} if server.sends_etag else {})
        if not (wanted and server.honours_ranges and self.headers["If-Range"] in (None, etag)):
            return self._answer(200, headers, content)
        start = int(wanted.removeprefix("bytes=").removesuffix("-"))
        if start >= len(content):
            return self._answer(416)
        headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return self._answer(206, headers, content[start:])

    def _answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body[: self.server.cuts.pop(0)] if body and self.server.cuts else body)

    def log_message(self, *_):
        pass
