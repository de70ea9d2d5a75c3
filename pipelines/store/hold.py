"""One process at a time, on any storage, without a dead holder blocking the next.

A contender writes a claim of its own and then looks for others; if it sees one, it withdraws and
tries again. Of two that overlap, at least one sees the other, so no atomic create is needed.
"""

import json
import logging
import os
import random
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pipelines.store.place import Place

log = logging.getLogger(__name__)

RENEW_SECONDS = 3.0
LAPSE_SECONDS = 30.0


class Hold:
    def __init__(self, folder: Place) -> None:
        self._folder = folder
        self._claim = folder / f"{secrets.token_hex(8)}.json"
        self._seen: dict[Place, tuple[bytes, float]] = {}

    @contextmanager
    def held(self, what: str) -> Iterator[None]:
        released = threading.Event()
        renewer = threading.Thread(target=self._keep_renewing, args=(released,), daemon=True)
        try:
            self._acquire(what)
            renewer.start()
            yield
        finally:
            released.set()
            if renewer.is_alive():
                renewer.join()
            with suppress(OSError):
                self._claim.remove()

    def holder(self) -> str | None:
        """Another process whose claim may be alive. Dead claims are removed on the way."""
        for place in self._folder.children():
            if place == self._claim or (text := place.read()) is None:
                continue
            claim = json.loads(text)
            if self._is_alive(place, text, claim):
                return f"process {claim['pid']} on {claim['host']}"
            place.remove()
        return None

    def living_holder(self) -> str | None:
        """Like `holder`, but waits until a claim from another machine is renewed or lapses."""
        deadline = time.monotonic() + LAPSE_SECONDS + RENEW_SECONDS
        first = None
        while (holder := self.holder()) and time.monotonic() < deadline:
            claims = {place: place.read() for place in self._folder.children()}
            first = first or claims
            if any(first.get(place) != text for place, text in claims.items()):
                break
            time.sleep(0.5)
        return holder

    def _acquire(self, what: str) -> None:
        told = False
        while True:
            if not (holder := self.holder()):
                self._renew()
                if not self.holder():
                    return
                self._claim.remove()
            elif not told:
                log.info("Waiting for %s, which holds %s.", holder, what)
                told = True
            time.sleep(random.uniform(0.2, 0.8))

    def _is_alive(self, place: Place, text: bytes, claim: dict) -> bool:
        if claim["machine"] == _machine():
            try:
                process = psutil.Process(claim["pid"])
                return (
                    process.status() != psutil.STATUS_ZOMBIE and abs(_age(process) - claim["since_boot"]) < 1
                )
            except psutil.NoSuchProcess:
                return False
        # Clocks differ between machines, so a claim lapses by our own watch.
        if place not in self._seen or self._seen[place][0] != text:
            self._seen[place] = (text, time.monotonic())
        return time.monotonic() - self._seen[place][1] < LAPSE_SECONDS

    def _renew(self) -> None:
        claim = {"format": 1, "host": socket.gethostname(), "machine": _machine(), "pid": os.getpid()}
        claim |= {"since_boot": _age(psutil.Process()), "renewed": time.time()}
        self._claim.write(json.dumps(claim).encode())

    def _keep_renewing(self, released: threading.Event) -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(OSError):  # the work itself will meet the fault, and report it
                self._renew()


def _machine() -> str:
    """The scope within which a process id has a meaning."""
    namespace = Path("/proc/self/ns/pid")
    scope = namespace.readlink() if namespace.exists() else ""
    return f"{socket.gethostname()} {psutil.boot_time():.0f} {scope}"


def _age(process: psutil.Process) -> float:
    """When the process started, which tells it from a later one with the same id."""
    return process.create_time() - psutil.boot_time()
