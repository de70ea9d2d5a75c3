"""The rules of `auto`, applied to a recipe and its encoded corpus."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from pipelines.recipes import Recipe, auto_rules
from pipelines.recipes.auto_rules import Keys, Tokens
from pipelines.recipes.choices import OF_TRAINING, filled_in
from pipelines.stages.plan.timing import Timing

FIRST_GUESS_FLOPS = 5e10  # a second. It only picks the first model to be timed


def leaves_training_open(recipe: Recipe) -> bool:
    return not recipe.open_keys.isdisjoint(OF_TRAINING)


@dataclass(frozen=True)
class Fitting:
    recipe: Recipe  # as written
    corpus: Tokens

    def to_the_corpus(self) -> Keys:
        keys = auto_rules.training(self.corpus, self._given)
        return self._for_steps(keys, keys["train.steps"])

    def first_guess(self) -> Keys:
        return self._for_speed(FIRST_GUESS_FLOPS)

    def better_guess(self, keys: Keys, timing: Timing) -> Keys:
        """From the speed that was found with `keys`."""
        flops = keys["train.batch_tokens"] * auto_rules.flops_per_token(self.corpus, self._given | keys)
        return self._for_speed(flops / timing.step)

    def to_the_time(self, keys: Keys, timing: Timing) -> Keys:
        """`keys` are those that were timed."""
        validation = 0 if self.recipe.train.validate_every else timing.validation
        for_steps = partial(self._for_steps, keys, pause=(timing.checkpoint + validation) / timing.step)
        steps = timing.steps_in(self.seconds, lambda steps: filled_in(self.recipe, for_steps(steps)).train)
        return for_steps(steps)

    @property
    def seconds(self) -> float:
        assert self.recipe.train.minutes
        return 60 * self.recipe.train.minutes

    @property
    def _given(self) -> dict[str, Any]:
        settings = self.recipe.settings("model", "train", without=self.recipe.open_keys)
        return {key: value for key, value in settings.items() if value is not None}

    def _for_speed(self, flops_per_second: float) -> Keys:
        keys = auto_rules.training(self.corpus, self._given, flops_per_second * self.seconds)
        del keys["train.steps"]  # the last timing gives them
        return keys

    def _for_steps(self, keys: Keys, steps: int, pause: float = 0) -> Keys:
        return keys | auto_rules.schedule(self.corpus, self._given | keys, steps, pause)
