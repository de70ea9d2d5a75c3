"""plan: choose the keys of training that say `auto`, and turn `train.minutes` into steps.

A timing never repeats exactly, and rules improve, so the output is what keeps the choice the same.
"""

from dataclasses import asdict, dataclass
from typing import Any

from pipelines.console.terminal import duration
from pipelines.models.given import GivenModel
from pipelines.recipes import Recipe
from pipelines.recipes.auto_rules import Tokens
from pipelines.recipes.choices import CHOSEN, filled_in, in_tags, wanted
from pipelines.stages.plan.fitting import Fitting, leaves_training_open
from pipelines.stages.plan.timing import Measured, Timing
from pipelines.stages.stage import Stage, Tools
from pipelines.stages.train.materials import Materials
from pipelines.stages.train.outlook import SPEED, TIMED_ON, Speed
from pipelines.stages.train.stage import Train
from pipelines.stages.train.trainings import WATCHING_KEYS
from pipelines.store.checkpoints import Checkpoints
from pipelines.store.shelf import Output, publish
from pipelines.store.workdir import Workdir
from pipelines.tracking.report import Report

# A new timing would give other steps. So seeds share one, and watching a training never starts it again.
_SHARED_ACROSS = (*WATCHING_KEYS, "train.seed")


@dataclass
class Plan(Stage):
    name = "plan"
    revision = 1  # of `auto_rules.training` and `auto_rules.schedule`
    takes_turns = True

    parent: GivenModel | None
    workdir: Workdir
    clean: Output
    vocab: Output
    encode: Output

    @staticmethod
    def applies(recipe: Recipe) -> bool:
        return bool(recipe.train.minutes) or leaves_training_open(recipe)

    @staticmethod
    def settings(recipe: Recipe) -> dict[str, Any]:
        return {key: value for key, value in Train.settings(recipe).items() if key not in _SHARED_ACROSS}

    def inputs(self) -> dict[str, str]:
        return self._materials.digests()

    def make(self, output: Output, tools: Tools) -> None:
        with self.workdir.hold(f"plan-{output.key}").held("the plan of this training"):
            # Another process may have made one meanwhile, and be training by it.
            if not tools.from_scratch and (other := self.workdir.stage(self.name).newest(output.key)):
                output.metrics.update(other.metrics)
                output.details.update(other.details)
            else:
                self._choose(output, tools)
            publish(output)  # inside the hold, so that whoever has it next finds this

    @staticmethod
    def summary(output: Output) -> str:
        metrics = output.metrics
        if "expected_seconds" not in metrics:
            return f"about {metrics['steps']:,} steps, fitted to the corpus"
        return (
            f"{metrics['steps']:,} steps in about {duration(metrics['expected_seconds'])} "
            f"on {output.details[TIMED_ON]}: a step takes {metrics['seconds/step'] * 1000:,.0f} ms, "
            f"and a validation {duration(metrics['seconds/validation'])}"
        )

    def report(self, output: Output) -> Report:
        return Report(tags=in_tags(wanted(self.recipe, output.details[CHOSEN])))

    @property
    def _materials(self) -> Materials:
        return Materials(self.workdir, self.parent, self.clean, self.vocab, self.encode)

    def _choose(self, output: Output, tools: Tools) -> None:
        source, target = (int(self.encode.metrics[f"{side}_tokens"]) for side in ("source", "target"))
        fitting = Fitting(self.recipe, Tokens(source, target, int(self.vocab.metrics["size"])))
        if self.recipe.train.minutes:
            measured = self._time(fitting, output, tools)
            choices = fitting.to_the_time(measured.keys, measured.timing)
            output.details[TIMED_ON] = measured.workers
            _record(output, measured.timing, filled_in(self.recipe, choices))
        else:
            choices = fitting.to_the_corpus()
        # All of them, since a key of `_SHARED_ACROSS` or of `average` may be left open later.
        # The vocabulary's size too: steps in place of minutes would have it chosen anew.
        output.details[CHOSEN] = self.vocab.details.get(CHOSEN, {}) | choices
        output.metrics["steps"] = choices["train.steps"]

    def _time(self, fitting: Fitting, output: Output, tools: Tools) -> Measured:
        from pipelines.stages.plan.driver import time_training

        tools.ray.start()
        scratch = output.folder / "scratch"
        job = self._materials.job(self.recipe, scratch, Checkpoints(scratch / "checkpoints"))
        measured = time_training(job, fitting, output.id)
        scratch.remove()
        return measured


def _record(output: Output, timing: Timing, recipe: Recipe) -> None:
    steps, seconds = recipe.train.steps, timing.seconds(recipe.train)
    assert steps
    output.details[SPEED] = asdict(Speed(timing.parameters, timing.steps_per_epoch, seconds / steps))
    output.metrics["expected_seconds"] = timing.start + seconds
    for part in ("start", "step", "validation", "checkpoint"):
        output.metrics[f"seconds/{part}"] = getattr(timing, part)
