"""What the servers have in common."""

from abc import ABC, abstractmethod
from typing import Self

from tests.servers.host import Host


class Server(ABC):
    """Runs for the length of a `with` block. Servers that are all `start`ed first come up side by side."""

    host: Host
    _started = False

    def start(self) -> Self:
        """Starts the server, unless it is running, without waiting for it."""
        if not self._started:
            self._launch()
            self._started = True
        return self

    def wait(self) -> Self:
        """Returns once the server answers requests."""
        self.host.wait_until(self._ready)
        return self

    def __enter__(self) -> Self:
        try:
            return self.start().wait()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *error: object) -> None:
        self.host.kill()

    @abstractmethod
    def _launch(self) -> None: ...

    @abstractmethod
    def _ready(self) -> bool: ...
