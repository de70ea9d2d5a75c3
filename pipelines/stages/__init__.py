"""A module or folder for each stage. Heavy libraries are imported to make an output, not to look one up."""

import difflib
from collections.abc import Sequence

from pipelines.console.errors import UserError
from pipelines.recipes import Recipe
from pipelines.stages.augment import Augment
from pipelines.stages.average import Average
from pipelines.stages.clean.stage import Clean
from pipelines.stages.encode import Encode
from pipelines.stages.evaluate.stage import Evaluate
from pipelines.stages.fetch import Fetch
from pipelines.stages.plan.stage import Plan
from pipelines.stages.register.stage import Register
from pipelines.stages.stage import Stage
from pipelines.stages.train.stage import Train
from pipelines.stages.tune import Tune
from pipelines.stages.vocab import Vocab

_IN_ORDER: list[type[Stage]] = [Fetch, Augment, Clean, Vocab, Encode, Plan]
_IN_ORDER += [Train, Average, Tune, Evaluate, Register]
STAGES = {stage.name: stage for stage in _IN_ORDER}
CHOOSERS = (Plan, Tune)  # of keys that later stages read from the recipe


def choose_stages(
    recipe: Recipe, until: str | None = None, rerun: Sequence[str] = ()
) -> tuple[list[type[Stage]], list[str]]:
    """The stages to go through, and the names of those to make again."""
    names = [stage.name for stage in _IN_ORDER if stage.applies(recipe)]
    chosen = names[: names.index(_named(until, names)) + 1] if until else names
    again = [_named(name, names) for name in rerun]
    if beyond := [name for name in again if name not in chosen]:
        raise UserError(f"--rerun {beyond[0]} comes after --until {until}, and would never run. Change one.")
    return [STAGES[name] for name in chosen], again


def _named(name: str, names: list[str]) -> str:
    if name.lower() not in names:
        nearest = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, names, n=1))
        raise UserError(f"There is no stage {name!r}.{nearest} The stages are {', '.join(names)}.")
    return name.lower()
