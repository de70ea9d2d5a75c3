"""What every benchmark prints: the machine, then our figure beside a baseline's from the same run."""

import os
import platform
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil


def heading(title: str, packages: Iterable[str] = ("torch",), gpu: str | None = None) -> None:
    """Name a benchmark, the hardware it runs on and the versions of the `packages` that matter to it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    hardware = f"{_processor()}, {cores} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB"
    versions = [f"Python {platform.python_version()}", *(f"{name} {_version(name)}" for name in packages)]
    print(f"\n## {title}\nHardware: {hardware}{f'; {gpu}' if gpu else ''}\nVersions: {', '.join(versions)}")
    _line("", "ours", "baseline", "ratio", "")


def row(name: str, ours: float, baseline: float, unit: str, target: str = "") -> None:
    """The ratio is ours / baseline. `target` is in words, such as "2 or more"."""
    note = f"target: {target}" if target else ""
    _line(f"{name} ({unit})", _figure(ours), _figure(baseline), f"{ours / baseline:.2f}", note)


def figure(name: str, ours: float, unit: str, target: str = "") -> None:
    """A measurement that has no baseline."""
    _line(f"{name} ({unit})", _figure(ours), "", "", f"target: {target}" if target else "")


def skipped(name: str, reason: str) -> None:
    print(f"{name}: not measured ({reason})", flush=True)


def _line(name: str, ours: str, baseline: str, ratio: str, note: str) -> None:
    print(f"{name:<64} {ours:>10} {baseline:>10} {ratio:>6}  {note}".rstrip(), flush=True)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"
