"""A loopback port that leads to a server inside the test network."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator


class Relay:
    def __init__(self, connect: Callable[[], socket.socket]):
        self._connect = connect
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._open: set[socket.socket] = set()
        self._cut = False
        threading.Thread(target=self._accept, daemon=True).start()

    @contextlib.contextmanager
    def cut(self) -> Iterator[None]:
        """Drops the open connections, and new ones until the block ends."""
        self._cut = True
        _hang_up(*self._open)
        try:
            yield
        finally:
            self._cut = False

    def close(self) -> None:
        _hang_up(self._listener, *self._open)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        self._open.add(client)
        with client, contextlib.suppress(OSError):
            if not self._cut:
                with self._connect() as server:
                    replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
                    replies.start()
                    _copy(client, server)
                    replies.join()
        self._open.discard(client)


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    _hang_up(source, target)


def _hang_up(*connections: socket.socket) -> None:
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
