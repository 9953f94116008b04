"""A socket that passes everything on to the real engine, until it is cut."""

import contextlib
import os
import select
import socket
import socketserver
import threading


class Relay(socketserver.ThreadingUnixStreamServer):
    """It dies at the `count`th request that holds `words`."""

    daemon_threads = True

    def __init__(self, path, words, count):
        super().__init__(str(path), _Pipe)
        self.url, self.words, self.left = f"unix://{path}", words, count
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        with socket.socket(socket.AF_UNIX) as engine, contextlib.suppress(OSError):
            engine.connect(os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://"))
            other = {engine: self.request, self.request: engine}
            while relay.left > 0:
                for side in select.select(list(other), [], [], 0.05)[0]:
                    if not (data := side.recv(1 << 16)):
                        return
                    other[side].sendall(data)
                    relay.left -= side is self.request and relay.words in data
