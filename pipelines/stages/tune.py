"""tune: choose the length penalty on the dev set, where `decode.alpha` says `auto`."""

from dataclasses import dataclass, replace
from typing import Any

from pipelines.corpora.texts import HeldOut
from pipelines.models.parts import ModelParts, model_settings
from pipelines.recipes import Recipe
from pipelines.recipes.choices import ALPHA, CHOSEN, in_tags
from pipelines.stages.clean.layout import DEV
from pipelines.stages.evaluate.answering import answer_all
from pipelines.stages.stage import Stage, Tools
from pipelines.store.shelf import Output
from pipelines.tracking.report import Report

ALPHAS = (0.6, 1.0, 1.4, 1.8, 2.4, 3.2)  # from the paper's, which a tie keeps
LEAST_SENTENCES, MOST_SENTENCES = 30, 1_000


@dataclass
class Tune(Stage):
    name = "tune"

    clean: Output
    vocab: Output
    average: Output

    @staticmethod
    def applies(recipe: Recipe) -> bool:
        return ALPHA in recipe.open_keys

    @staticmethod
    def settings(recipe: Recipe) -> dict[str, Any]:
        return model_settings(recipe) | {"evaluate.tokenizer": recipe.evaluate.tokenizer}

    def inputs(self) -> dict[str, str]:
        return {"the averaged weights": self.average.id, "the dev set": self.clean.files[DEV].sha256}

    def make(self, output: Output, tools: Tools) -> None:
        recipe, scratch = self.recipe, output.folder / "scratch"
        dev = HeldOut.read(self.clean, DEV).spread(MOST_SENTENCES)
        model = ModelParts(recipe, self.average, self.vocab).shared_at(scratch)
        # Greedy search has nothing to rank, and on a few sentences chance would choose.
        alphas = ALPHAS if recipe.decode.beam > 1 and len(dev) >= LEAST_SENTENCES else ALPHAS[:1]
        trials = {alpha: (dev, replace(recipe.decode, alpha=alpha)) for alpha in alphas}
        scores = {
            alpha: recipe.task.headline_score(lines, dev, recipe.data.languages[1], recipe.evaluate.extras)
            for alpha, lines in answer_all(tools.ray, self.name, recipe, model, trials).items()
        }
        output.metrics.update({f"bleu/alpha_{alpha}": score for alpha, score in scores.items()})
        output.metrics["sentences"] = len(dev)
        output.details[CHOSEN] = {ALPHA: max(scores, key=scores.__getitem__)}
        scratch.remove()

    @staticmethod
    def summary(output: Output) -> str:
        scores = [score for name, score in output.metrics.items() if name.startswith("bleu/")]
        if len(scores) == 1:
            return f"the paper's length penalty: a choice takes a beam and {LEAST_SENTENCES} dev sentences"
        return (
            f"BLEU from {min(scores):.2f} to {max(scores):.2f} with {len(scores)} length penalties, "
            f"on {output.metrics['sentences']:,} dev sentences"
        )

    def report(self, output: Output) -> Report:
        return Report(tags=in_tags(output.details[CHOSEN]))
