"""Where the servers' programs are, and why they cannot be started here if they cannot."""

import functools
import importlib.util
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
WEED = CHECKOUT / ".servers/seaweedfs/bin/weed"


def postgres_programs() -> Path | None:
    found = [program.parent for program in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return max(found, key=lambda folder: float(folder.parent.name), default=None)


@functools.cache
def missing() -> str | None:
    """The reason to skip tests that need servers, or None when they can run."""
    installed = {
        "PostgreSQL": postgres_programs(),
        "SeaweedFS": WEED.exists(),
        "iproute2": shutil.which("ip"),
    }
    if absent := [name for name, found in installed.items() if not found]:
        return f"not installed: {', '.join(absent)}; run .ci/install-servers"
    if absent := [name for name in ("boto3", "psycopg") if not importlib.util.find_spec(name)]:
        return f"not installed: {', '.join(absent)}; install the dev extra"
    trial = "ip link add trial type bridge && ip link add type veth"
    command = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "sh", "-c", trial]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        return f"the test servers need root, to make Linux namespaces ({result.stderr.strip()})"
    return None
