"""One module for each stage. They import heavy libraries only to make an output, not to look one up."""

import difflib
from collections.abc import Sequence

from pipelines.errors import UserError
from pipelines.stages.average import Average
from pipelines.stages.clean import Clean
from pipelines.stages.encode import Encode
from pipelines.stages.evaluate import Evaluate
from pipelines.stages.fetch import Fetch
from pipelines.stages.register import Register
from pipelines.stages.stage import Stage
from pipelines.stages.train import Train
from pipelines.stages.vocab import Vocab

_IN_ORDER = [Fetch(), Clean(), Vocab(), Encode(), Train(), Average(), Evaluate(), Register()]
STAGES: dict[str, Stage] = {stage.name: stage for stage in _IN_ORDER}


def choose_stages(until: str | None, rerun: Sequence[str]) -> tuple[list[Stage], list[str]]:
    """The stages to go through, and the names of those to make again."""
    stages = _IN_ORDER[: _IN_ORDER.index(_named(until)) + 1] if until else list(_IN_ORDER)
    again = [_named(name) for name in rerun]
    if beyond := [stage.name for stage in again if stage not in stages]:
        raise UserError(f"--rerun {beyond[0]} comes after --until {until}, and would never run. Change one.")
    return stages, [stage.name for stage in again]


def _named(name: str) -> Stage:
    if name.lower() not in STAGES:
        nearest = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, STAGES, n=1))
        raise UserError(f"There is no stage {name!r}.{nearest} The stages are {', '.join(STAGES)}.")
    return STAGES[name.lower()]
