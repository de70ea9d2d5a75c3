"""One module for each stage. They import heavy libraries only to make an output, so looking one up is quick."""

import difflib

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


def stages_until(name: str | None) -> list[Stage]:
    return _IN_ORDER[: _IN_ORDER.index(stage_named(name)) + 1] if name else list(_IN_ORDER)


def stage_named(name: str) -> Stage:
    if name.lower() not in STAGES:
        nearest = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, STAGES, n=1))
        raise UserError(f"There is no stage {name!r}.{nearest} The stages are {', '.join(STAGES)}.")
    return STAGES[name.lower()]
