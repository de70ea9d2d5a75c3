"""evaluate: answer each test set and the dev set over the cluster, and score them by the task's metric."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pipelines.corpora.texts import HeldOut
from pipelines.models.given import GivenModel
from pipelines.models.parts import ModelParts, model_settings
from pipelines.recipes import Recipe
from pipelines.remote.on_demand import RayOnDemand
from pipelines.remote.shared_models import share
from pipelines.scoring import labelled
from pipelines.scoring.mean import by_direction
from pipelines.scoring.signatures import fields_of
from pipelines.stages.clean.layout import DEV, file_of_test_set
from pipelines.stages.evaluate.answering import answer_all
from pipelines.stages.evaluate.exhibits import describe, draw_pictures, pictured_sentences
from pipelines.stages.evaluate.parent import BEFORE, KEYS, file_of, setbacks, stored_answers
from pipelines.stages.evaluate.report import evaluation_report
from pipelines.stages.stage import Stage, Tools
from pipelines.store.files import Files, digest
from pipelines.store.shelf import Output
from pipelines.store.workdir import Workdir
from pipelines.tracking.report import Report

_SCRATCH = "scratch"


@dataclass
class Evaluate(Stage):
    name = "evaluate"
    revision = 2

    workdir: Workdir
    parent: GivenModel | None
    clean: Output
    vocab: Output
    average: Output
    tune: Output | None  # whose choice is in the recipe by now

    @staticmethod
    def settings(recipe: Recipe) -> dict[str, Any]:
        return model_settings(recipe) | recipe.settings("evaluate")

    def inputs(self) -> dict[str, str]:
        files = self.clean.files
        sets = {f"the set {name}": files[file].sha256 for name, file in set_files(self.recipe).items()}
        return {"the averaged weights": self.average.id, **sets}

    def make(self, output: Output, tools: Tools) -> None:
        recipe, task, language = self.recipe, self.recipe.task, self.recipe.data.languages[1]
        sets = {name: HeldOut.read(self.clean, file) for name, file in set_files(recipe).items()}
        scratch, parts = output.folder / _SCRATCH, ModelParts(recipe, self.average, self.vocab)
        model = parts.shared_at(scratch / "model")
        answers = self._answer_all(tools.ray, model, sets)
        scores = {
            name: task.score(answers[name], rows, language, recipe.evaluate.extras)
            for name, rows in sets.items()
        }
        files = {f"{name}.hyp": lines for name, lines in answers.items()}
        for name, lines in self._answers_of_parent(output, tools, parts, sets).items():
            before = task.score(lines, sets[name], language, recipe.evaluate.extras)
            scores[name].metrics.update({each + BEFORE: before.metrics[each] for each in before.signatures})
            files[file_of(name)] = lines
        for name, found in scores.items():
            output.metrics.update({f"{name}/{metric}": value for metric, value in found.metrics.items()})
        output.details["scores"] = [{"set": name, **found.as_json()} for name, found in scores.items()]
        dev, offered = list(sets)[-1], recipe.data.directions if recipe.data.is_multilingual else []
        output.details["dev"] = {
            # A model that gains or loses a direction is no rival for the champion, whatever it scores.
            "digest": digest([recipe.data.task, *_content(sets[dev]), *sorted(offered)]),
            "score": scores[dev].metrics[task.headline],
        }
        with output.writing() as folder:
            for name, lines in files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
            if task.has_sources:
                describe(recipe, sets, answers, folder, output)
        if recipe.evaluate.pictures:
            target = sets[dev].directions[0][1] if sets[dev].directions else language
            draw = partial(draw_pictures, model, Files(output.folder), target)
            [drawn] = tools.ray.spread("evaluate", draw, [pictured_sentences(recipe, sets[dev])])
            output.files |= drawn.files
        scratch.remove()

    @staticmethod
    def summary(output: Output) -> str:
        def scores(row: dict[str, Any]) -> list[str]:
            notes = [f"{row[name]:.2f} before" for name in row if name.endswith(BEFORE)][:1]
            notes += [f"{label} {value:.2f}" for label, value in by_direction(row, "bleu").items()]
            headline, *others = labelled(row)
            return [f"{headline} ({', '.join(notes)})" if notes else headline, *others]

        rows = output.details["scores"]
        parts = [f"{row['set']}: {', '.join(scores(row))}" for row in rows]
        tokenisers = {name for row in rows for name in fields_of(row["signature"]).get("tok", "").split("+")}
        if any(tokenisers):
            parts.append(f"BLEU with tok:{'+'.join(sorted(tokenisers))}")
        return "; ".join(parts)

    @staticmethod
    def warnings(output: Output) -> list[str]:
        return setbacks(output)

    def report(self, output: Output) -> Report:
        return evaluation_report(output)

    def _answers_of_parent(
        self, output: Output, tools: Tools, parts: ModelParts, sets: dict[str, HeldOut]
    ) -> dict[str, list[str]]:
        """Decoded as the new model's are, so that only the weights differ, and once for all its children."""
        if not self.parent:
            return {}
        model = [self.parent.digest, self.vocab.digest(), model_settings(self.recipe)]
        keys = {name: digest([model, *_content(rows)]) for name, rows in sets.items()}
        output.details[KEYS] = keys
        found = stored_answers([] if tools.from_scratch else self.workdir.stage(self.name).outputs(), keys)
        if new := {name: rows for name, rows in sets.items() if name not in found}:
            scratch = output.folder / _SCRATCH
            parent = replace(parts, weights=share(self.parent.folder, scratch / "parent"))
            found |= self._answer_all(tools.ray, parent.shared_at(scratch / "before"), new)
        return found

    def _answer_all(self, ray: RayOnDemand, model: Files, sets: dict[str, HeldOut]) -> dict[str, list[str]]:
        work = {name: (rows, self.recipe.decode) for name, rows in sets.items()}
        return answer_all(ray, self.name, self.recipe, model, work)


def set_files(recipe: Recipe) -> dict[str, str]:
    """Each set's file in the output of `clean`. The dev set is last, and yields its name to a test set."""
    dev = "dev"
    while dev in recipe.data.test:
        dev += "_"
    return {name: file_of_test_set(name) for name in recipe.data.test} | {dev: DEV}


def _content(rows: HeldOut) -> list[Any]:
    return [rows.sources, rows.references, *rows.directions]
