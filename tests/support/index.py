"""A package index on 127.0.0.1 that speaks the simple API, in JSON and in HTML."""

import hashlib
import html
import json
import re
import ssl
import threading
import zipfile
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from packaging.utils import parse_wheel_filename

_JSON = "application/vnd.pypi.simple.v1+json"


class LoopbackIndex:
    """`requests` lists what was asked for. While `status` is set, it is the answer to everything.

    It also answers as an HTTP proxy would, with its own pages, whatever host the request names.
    `faults` maps a pattern for paths to a status, to "silence", or to a body that stops half way: "cut" with its whole
    length stated, "unmeasured" with none. `serve` adds any other file.
    """

    def __init__(self, tls: ssl.SSLContext | None = None, json_pages: bool = True) -> None:
        self.requests: list[str] = []
        self.status: int | None = None
        self.faults: dict[str, int | str] = {}
        self.headers: dict[str, str] = {}
        self.closing = threading.Event()
        self._json_pages = json_pages
        self._projects: dict[str, dict[str, dict[str, Any]]] = {}
        self._content: dict[str, bytes] = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.address}/simple"

    def __enter__(self) -> "LoopbackIndex":
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, wheel: Path, uploaded: str | None = None, yanked: bool = False, **fields: Any) -> None:
        """`uploaded` is a day such as 2024-01-31, or a UTC time in ISO form. `fields` replace those of its entry."""
        with zipfile.ZipFile(wheel) as archive:
            metadata = archive.read(next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA")))
        content = self._content[wheel.name] = wheel.read_bytes()
        self._content[f"{wheel.name}.metadata"] = metadata
        entry = {
            "filename": wheel.name,
            "url": f"/files/{quote(wheel.name)}",
            "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
            "size": len(content),
            "core-metadata": True,
            "requires-python": BytesParser().parsebytes(metadata)["Requires-Python"],
            "yanked": yanked,
            **fields,
        }
        if uploaded:
            entry["upload-time"] = uploaded if "T" in uploaded else f"{uploaded}T12:00:00Z"
        self._projects.setdefault(parse_wheel_filename(wheel.name)[0], {})[wheel.name] = entry

    def serve(self, path: str, content: bytes) -> None:
        """At /files/`path`."""
        self._content[path] = content

    def answer(self, target: str, accept: str) -> tuple[int, str, bytes]:
        self.requests.append(target)
        path = unquote(urlsplit(target).path).rstrip("/")
        name = path.rpartition("/")[2]
        if self.status:
            return self.status, "text/plain", b""
        if path.removeprefix("/files/") in self._content:
            return 200, "application/octet-stream", self._content[path.removeprefix("/files/")]
        if path == "/simple":
            return 200, "text/html", "".join(f'<a href="{each}/">{each}</a>' for each in self._projects).encode()
        if name not in self._projects:
            return 404, "text/plain", b""
        files = list(self._projects[name].values())
        if self._json_pages and _JSON in accept:
            return 200, _JSON, json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files}).encode()
        return 200, "text/html", "".join(map(_link, files)).encode()


def _link(entry: dict[str, Any]) -> str:
    python = f' data-requires-python="{html.escape(entry["requires-python"])}"' if entry["requires-python"] else ""
    yanked = ' data-yanked=""' if entry["yanked"] else ""
    return f'<a href="{entry["url"]}#sha256={entry["hashes"]["sha256"]}"{python}{yanked}>{entry["filename"]}</a>\n'


def _handler(index: LoopbackIndex) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self) -> None:
            self._begin()

        def do_GET(self) -> None:
            self.wfile.write(self._begin())

        def _begin(self) -> bytes:
            status, kind, body = index.answer(self.path, self.headers.get("Accept", ""))
            fault = next((each for paths, each in index.faults.items() if re.search(paths, self.path)), None)
            if fault == "silence":
                index.closing.wait()
                return b""
            if isinstance(fault, int):
                status, body = fault, b""
            self.send_response(status)
            self.send_header("Content-Type", kind)
            for name, value in index.headers.items():
                self.send_header(name, value)
            if fault != "unmeasured":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body[: len(body) // 2] if fault else body

        def log_message(self, *_: Any) -> None:
            pass

    return Handler
