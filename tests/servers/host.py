"""A stand-in for a machine: its own name, network interface, process table and disk."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from tests.servers.prerequisites import CHECKOUT, WEED

# Ray, MLflow and the AWS libraries all call out unless told not to.
NO_CALLS_OUT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
START_LIMIT_SECONDS = 240


class Host:
    """Sees the interpreter and its packages, but not the checkout, the user's home or others' files.

    `disk` is the host's /tmp as the test sees it. Folders in `shared` are writable at their own path.
    """

    def __init__(self, name: str, address: str, disk: Path, hosts_file: Path, shared: Sequence[Path] = ()):
        self.name = name
        self.address = address
        self.disk = disk
        self.home = disk / "home"
        self.home.mkdir(parents=True)
        disk.chmod(0o1777)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/tmp/home",
            "LANG": "C.UTF-8",
            **NO_CALLS_OUT,
        }
        self._started: list[subprocess.Popen] = []
        readable = [Path(sys.base_prefix), Path(sys.prefix), WEED.parent]
        mounts = [
            *(("hide", folder) for folder in (Path.home(), Path("/var/tmp"), CHECKOUT)),
            *(("read", folder) for folder in readable),
            *(("write", folder) for folder in shared),
        ]
        boot = ["bash", Path(__file__).with_name("boot.sh"), name, disk, hosts_file]
        self._boot = subprocess.Popen(
            ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", *boot]
            + [word for mount in mounts for word in mount],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd="/",
            start_new_session=True,
        )
        greeting = self._boot.stdout.readline()
        if not greeting:
            self._boot.communicate()
            raise RuntimeError(f"host {name} did not boot")
        self.pid = int(greeting)
        self.namespace = Path(f"/proc/{self.pid}/ns/net")

    @property
    def alive(self) -> bool:
        return self._boot.poll() is None

    def run(self, arguments: Sequence[str | Path], env: Mapping[str, str] | None = None) -> str:
        """Runs a command on the host and returns its output. Process ids there are the host's own."""
        result = subprocess.run(
            self._enter(arguments),
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=START_LIMIT_SECONDS,
        )
        if result.returncode:
            raise RuntimeError(f"{arguments[0]} failed on {self.name}:\n{result.stdout}{result.stderr}")
        return result.stdout

    def start(self, arguments: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        """Starts a command in the background, with its output going to `log()`."""
        with (self.disk / "host.log").open("ab") as log:
            process = subprocess.Popen(
                self._enter(arguments),
                env={**self.env, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._started.append(process)

    def log(self) -> str:
        return (self.disk / "host.log").read_text(errors="replace")

    def wait_until(self, ready: Callable[[], object]) -> None:
        """Polls `ready`, for which a failed connection means "not yet", unless a started command fails."""
        deadline = time.monotonic() + START_LIMIT_SECONDS
        while time.monotonic() < deadline and not any(process.poll() for process in self._started):
            with contextlib.suppress(OSError):
                if ready():
                    return
            time.sleep(0.1)
        raise RuntimeError(f"{self.name} did not become ready:\n{self.log()[-4000:]}")

    def processes(self) -> list[psutil.Process]:
        """What runs on the host, orphans included, under the process ids that the test can signal."""
        return [process for process in self._members() if process.pid not in (self.pid, self._boot.pid)]

    def kill_processes(self) -> None:
        """SIGKILLs everything on the host and leaves the host up, so that its ports refuse connections."""
        while victims := self.processes():
            for process in victims:
                # The wrappers end once they have reaped their child.
                with contextlib.suppress(psutil.NoSuchProcess):
                    if all(process.pid != wrapper.pid for wrapper in self._started):
                        process.kill()
            time.sleep(0.02)
        while self._started:
            self._started.pop().wait()

    def unplug(self) -> None:
        """Takes the host off the network without a word to its peers, as a power cut does."""
        self.run(["ip", "link", "set", "eth0", "down"])

    def kill(self) -> None:
        """SIGKILLs the whole host at once. Its disk stays for the test to read."""
        if self.alive:
            self._boot.communicate()
        while self._started:
            self._started.pop().wait()

    def _members(self) -> Iterator[psutil.Process]:
        if not self.alive:
            return
        namespace = self.namespace.readlink()
        for process in psutil.process_iter():
            with contextlib.suppress(OSError):
                if process.pid != os.getpid() and Path(f"/proc/{process.pid}/ns/net").readlink() == namespace:
                    yield process

    def _enter(self, arguments: Sequence[str | Path]) -> list[str]:
        if not self.alive:
            raise RuntimeError(f"host {self.name} is gone")
        namespaces = ["--net", "--mount", "--uts", "--pid"]
        return ["nsenter", f"--target={self.pid}", *namespaces, "env", "--chdir=/tmp", *map(str, arguments)]
