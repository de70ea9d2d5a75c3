"""Hosts joined by a bridge. No interface or route leads out, not even to the machine that runs the tests."""

import contextlib
import ctypes
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from tests.servers.host import NO_CALLS_OUT, Host
from tests.servers.relay import Relay

SUBNET = "198.51.100"  # reserved for documentation by RFC 5737


class Network:
    """Leaving the block ends every process in the network and deletes the hosts' disks."""

    # What a client run through `command` needs, besides the `env` of each server that it uses.
    env = NO_CALLS_OUT

    def __enter__(self) -> Self:
        self._numbers = itertools.count(1)
        with contextlib.ExitStack() as self._cleanup:
            self._folder = Path(tempfile.mkdtemp(prefix="dragoman-servers-"))
            self._cleanup.callback(shutil.rmtree, self._folder)
            self._hosts_file = self._folder / "hosts"
            self._hosts_file.write_text("127.0.0.1 localhost\n")
            self._hosts_file.chmod(0o644)
            self._outside = self._boot("client")
            # Clients share only this host's network, so they would outlive it.
            self._cleanup.callback(self._outside.kill_processes)
            self._outside.run(["ip", "link", "add", "eth0", "address", "02:00:00:00:00:01", "type", "bridge"])
            _bring_up(self._outside)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def add_host(self, role: str, shared: Sequence[Path] = ()) -> Host:
        host = self._boot(role, shared)
        cable = f"cable{host.address.rpartition('.')[2]}"
        far_end = ["peer", "name", "eth0", "netns", str(host.pid)]
        plug = ["ip", "link", "add", cable, "master", "eth0", "up", "type", "veth", *far_end]
        subprocess.run(self.command(plug), check=True)
        _bring_up(host)
        return host

    def command(self, arguments: Sequence[str | Path]) -> list[str]:
        """The command line that runs `arguments` as a user would: with the test's files, beside the servers.

        The process keeps its id, so signals reach it directly.
        """
        return ["nsenter", f"--net={self._outside.namespace}", *map(str, arguments)]

    def connect(self, host: Host, port: int) -> socket.socket:
        # A socket stays in the namespace where it was made, so only a throwaway thread has to go there.
        with ThreadPoolExecutor(1) as thread:
            connection = thread.submit(self._socket).result()
        try:
            connection.settimeout(10)
            connection.connect((host.address, port))
        except OSError:
            connection.close()
            raise
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def listening(self, host: Host, port: int) -> bool:
        with contextlib.suppress(OSError), self.connect(host, port):
            return True
        return False

    def relay(self, host: Host, port: int) -> Relay:
        """Makes a server's port reachable by the test process, on loopback."""
        relay = Relay(lambda: self.connect(host, port))
        self._cleanup.callback(relay.close)
        return relay

    def _boot(self, role: str, shared: Sequence[Path] = ()) -> Host:
        number = next(self._numbers)
        name, address = f"{role}-{number}", f"{SUBNET}.{number}"
        # With no route out, Ray and gloo find a host's address by its name.
        with self._hosts_file.open("a") as hosts:
            hosts.write(f"{address} {name}\n")
        host = Host(name, address, self._folder / name, self._hosts_file, shared)
        self._cleanup.callback(host.kill)
        return host

    def _socket(self) -> socket.socket:
        with self._outside.namespace.open() as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return socket.socket()


def _bring_up(host: Host) -> None:
    host.run(["ip", "address", "add", f"{host.address}/24", "dev", "eth0"])
    for interface in ("lo", "eth0"):
        host.run(["ip", "link", "set", interface, "up"])
