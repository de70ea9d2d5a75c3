"""What a training will come to: its size, its time, and what is plainly wrong with it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from pipelines.console.terminal import duration
from pipelines.recipes import Recipe
from pipelines.recipes.choices import CHOSEN, VOCABULARY
from pipelines.stages.train.messages import Sized, Started
from pipelines.store.shelf import Output, publish
from transformer.config import TrainConfig

log = logging.getLogger(__name__)

SPEED = "speed"  # in a manifest's details: the fields of a `Speed`
TIMED_ON = "timed_on"  # in those of `plan`: the workers, in words

MANY_EPOCHS, MANY_WITH_DROPOUT = 24, 40
STRONG_DROPOUT = 0.2
STRONG_DECAY = 0.1  # the share of the weights that an epoch at the peak rate takes away
LARGE_CORPUS_PAIRS = 1_000_000  # the paper's big model reads such a corpus dozens of times
LEAST_TOKENS_PER_PIECE = 50
MOST_HELD_OUT = 0.1


@dataclass(frozen=True)
class Speed:
    """As measured on some workers."""

    parameters: int
    steps_per_epoch: int
    seconds_per_step: float

    def estimate(self, config: TrainConfig, first_step: int) -> dict[str, Any]:
        """As `status --json` has it."""
        steps = config.steps or (config.epochs or 0) * self.steps_per_epoch
        return {
            "parameters": self.parameters,
            "steps": steps,
            "epochs": round(steps / self.steps_per_epoch, 2),
            "seconds": round(steps * self.seconds_per_step, 1),
            "seconds_left": round((steps - first_step) * self.seconds_per_step, 1),
        }


class Forecast:
    """Tells the user what the workers find, and keeps their speed with the training, for `status`."""

    def __init__(
        self, training: Output, plan: Output | None, doubts_of: Callable[[int, float], list[str]]
    ) -> None:
        self._timed_on = plan.details.get(TIMED_ON) if plan else None
        # A vocabulary that was chosen for the minutes went by the hardware too.
        chose_vocabulary = plan and VOCABULARY in plan.details.get(CHOSEN, {})
        self._to_rerun = "vocab --rerun plan" if chose_vocabulary else "plan"
        self._training, self._doubts_of = training, doubts_of
        self._size: Sized | None = None
        self._has_told_time = False

    def sized(self, started: Started, size: Sized) -> None:
        if self._size is None:  # else the workers have restarted
            steps, epochs = started.total_steps, started.total_steps / size.steps_per_epoch
            log.info("Training %s.", size_in_words(size.parameters, steps, epochs))
            for doubt in self._doubts_of(steps, epochs):
                log.warning("%s", doubt)
            if self._timed_on not in (None, size.workers):
                log.warning(
                    "train.minutes was turned into steps on %s, and this run has %s. To fit the time to "
                    "these, add --rerun %s, which may begin a new training.",
                    *(self._timed_on, size.workers, self._to_rerun),
                )
        self._size = size

    def timed(self, started: Started, seconds_per_step: float) -> None:
        assert self._size
        if not self._has_told_time:
            expected = duration((started.total_steps - started.step) * seconds_per_step)
            log.info("Training is expected to take %s, going by its first steps, plus validation.", expected)
            self._has_told_time = True
        speed = Speed(self._size.parameters, self._size.steps_per_epoch, seconds_per_step)
        self._training.details[SPEED] = asdict(speed)
        with suppress(OSError):  # training outlives a break in its storage
            publish(self._training)


def size_in_words(parameters: int, steps: int, epochs: float) -> str:
    return f"{parameters:,} parameters for {steps:,} steps, or {epochs:,.{1 if epochs >= 1 else 2}f} epochs"


def in_words(estimate: dict[str, Any]) -> str:
    size = size_in_words(estimate["parameters"], estimate["steps"], estimate["epochs"])
    return f"{size}; about {duration(estimate['seconds_left'])} to go"


def doubts(
    recipe: Recipe, clean: Output, vocab: Output, encode: Output, steps: int, epochs: float
) -> list[str]:
    """Each names its cure."""
    config, found = recipe.train, []
    if steps <= config.warmup:
        found.append(
            f"Training ends at step {steps:,}, inside its warm-up of {config.warmup:,} steps. "
            "Lower train.warmup to about a tenth of the steps, or train for longer."
        )
    many = MANY_WITH_DROPOUT if recipe.model.dropout >= STRONG_DROPOUT else MANY_EPOCHS
    decay = (config.learning_rate or 0) * config.weight_decay * steps / epochs
    is_guarded = config.patience or recipe.average.best or decay >= STRONG_DECAY
    if epochs >= many and not is_guarded and encode.metrics["pairs_kept"] < LARGE_CORPUS_PAIRS:
        found.append(
            f"Training runs for {epochs:,.0f} epochs with no early stop, and may learn the corpus by heart. "
            "Set train.patience or average.best, or train for less long."
        )
    every, interval = config.validate_every, config.checkpoint_every
    if recipe.average.best and every and interval % every and every % interval:
        found.append(
            f"average.best chooses among validated checkpoints, and few will be: train.checkpoint_every is "
            f"{interval:,} and train.validate_every {every:,}. Make one a multiple of the other."
        )
    pieces, tokens = vocab.metrics["size"], encode.metrics["source_tokens"] + encode.metrics["target_tokens"]
    if not (config.init_from or CHOSEN in vocab.details) and tokens < LEAST_TOKENS_PER_PIECE * pieces:
        found.append(
            f"The corpus has only {tokens / pieces:.0f} tokens for each of its {pieces:,} pieces, "
            "so many will hardly be seen. Lower vocab.size."
        )
    held_out, read = clean.metrics.get("dropped/holdout", 0), clean.metrics["pairs_read"]
    if held_out > MOST_HELD_OUT * read:
        found.append(f"The dev set takes {held_out / read:.0%} of the corpus. Lower data.dev.holdout.")
    return found
