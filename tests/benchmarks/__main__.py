"""Run every `bench_*.py` here, or those named: `python -m tests.benchmarks [training batching ...]`."""

import subprocess
import sys
from pathlib import Path


def main() -> None:
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    names = sys.argv[1:] or known
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no benchmark {unknown[0]!r}. Choose from: {', '.join(known)}.")
    failed = []
    for name in names:
        # A process each, so that none inherits another's threads, allocator settings or peak memory.
        call = f"from {__package__}.bench_{name} import main; main()"
        if subprocess.run([sys.executable, "-c", call], check=False).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
