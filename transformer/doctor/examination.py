"""The checks, in order."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from transformer.doctor.apart import apart
from transformer.doctor.case import Case
from transformer.doctor.decoding import decoding
from transformer.doctor.findings import Fault, Finding, NotRun
from transformer.doctor.gradients import gradients
from transformer.doctor.machine import survey
from transformer.doctor.memory import out_of_memory
from transformer.doctor.ranks import two_ranks
from transformer.doctor.recipe_auto import recipe_auto
from transformer.doctor.repeatability import repeatability
from transformer.doctor.speed import speed

# Each returns what it found, or raises `Fault` or `NotRun`. Two start their own processes.
CHECKS: dict[str, Callable[[Case], str]] = {
    "gradients": partial(apart, gradients),
    "repeatability": partial(apart, repeatability),
    "recipe_auto": partial(apart, recipe_auto),
    "speed": speed,
    "out_of_memory": partial(apart, out_of_memory),
    "two_ranks": two_ranks,
    "decoding": partial(apart, decoding),
}
_PAIRS_PER_BATCH_TOKEN = 10  # about 300 batches


def examine(device: str) -> Iterator[Finding]:
    """`device` is auto, cpu or cuda."""
    try:
        job, gpus, description = apart(survey, device)
    except Fault as fault:
        yield Finding("device", False, _gist(fault))
        yield from (Finding(name, None, "it needs a device that works") for name in CHECKS)
        return
    yield Finding("device", True, description)
    with tempfile.TemporaryDirectory() as folder:
        case = Case(job, Path(folder), gpus)
        case.write_sentences(_PAIRS_PER_BATCH_TOKEN * job.batch_tokens)
        yield from run_checks(case)


def run_checks(case: Case) -> Iterator[Finding]:
    for name, check in CHECKS.items():
        try:
            yield Finding(name, True, check(case))
        except Fault as fault:
            yield Finding(name, False, _gist(fault))
        except NotRun as reason:
            yield Finding(name, None, str(reason))


def _gist(fault: Fault) -> str:
    """CUDA follows a cause with advice that fits any error, and the compiler leads up to one with a colon."""
    first, *others = [line.strip() for line in str(fault).splitlines() if line.strip()]
    return f"{first} {others[0]}" if others and first.endswith(":") else first
