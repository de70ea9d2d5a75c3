"""evaluate: translate each test set over the cluster, and score it with sacreBLEU."""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipelines.context import Run
from pipelines.model_parts import ModelParts, model_settings
from pipelines.recipes import Recipe
from pipelines.stages.clean import DEV, TEST
from pipelines.stages.stage import Stage
from pipelines.store.files import digest
from pipelines.store.shelf import Output
from pipelines.texts import HeldOut
from pipelines.tracking.report import Report

if TYPE_CHECKING:
    from transformer.translator import Translator

# Fixed, so that a sentence shares its batch with the same others on any cluster.
CHUNK_LINES = 500
TABLE = "translations.json"
TABLE_ROWS = 3_500  # for each set; the .hyp files have every line

_loaded: dict[str, "Translator"] = {}  # a Ray worker keeps its model from one chunk to the next


class Evaluate(Stage):
    name = "evaluate"
    source = ("pipelines/stages/evaluate.py", "pipelines/scoring.py", "transformer")
    needs = ("clean", "vocab", "average")

    def settings(self, recipe: Recipe) -> dict[str, Any]:
        return model_settings(recipe)

    def inputs(self, run: Run) -> dict[str, str]:
        sets = {
            f"the set {name}": run.outputs["clean"].files[file].sha256 for name, file in _sets(run).items()
        }
        return {"the averaged weights": run.outputs["average"].id, **sets}

    def make(self, run: Run, output: Output) -> None:
        from pipelines.scoring import score

        sets = {name: HeldOut.read(run.outputs["clean"], file) for name, file in _sets(run).items()}
        translations = _translate_all(run, sets)
        table = []
        with output.writing() as folder:
            for name, held_out in sets.items():
                lines = translations[name]
                (folder / f"{name}.hyp").write_bytes("".join(f"{line}\n" for line in lines).encode())
                scores = score(lines, held_out.references, run.recipe.data.target)
                output.metrics.update({f"{name}/bleu": scores.bleu, f"{name}/chrf": scores.chrf})
                output.details.setdefault("scores", []).append({"set": name, **scores._asdict()})
                table += [
                    {"set": name, "source": source, "reference": references[0], "translation": line}
                    for source, references, line in zip(
                        held_out.sources, held_out.references, lines[:TABLE_ROWS], strict=False
                    )
                ]
            (folder / TABLE).write_text(json.dumps(table, indent=1))
        output.details["examples"] = [row for row in table if 0 < len(row["source"]) < 120][:3]

    def summary(self, output: Output) -> str:
        return "; ".join(
            f"{row['set']}: BLEU {row['bleu']:.2f}, chrF {row['chrf']:.2f}"
            for row in output.details["scores"]
        )

    def report(self, run: Run, output: Output) -> Report:
        scores = output.details["scores"]
        # Names under train/ and dev/ belong to the training curves.
        metrics = {
            f"evaluate/{name}" if name.startswith(("train/", "dev/")) else name: value
            for name, value in output.metrics.items()
        }
        return Report(
            metrics=metrics,
            tables={"scores": scores, "translations": json.loads(output.read(TABLE))},
            files=output.only(*(f"{row['set']}.hyp" for row in scores)),
            tags={f"{row['set']}/signature": row["signature"] for row in scores},
        )


def _sets(run: Run) -> dict[str, str]:
    """Each set's file in the output of `clean`. Without a test set, dev is scored."""
    return {name: f"{TEST}{name}.arrow" for name in run.recipe.data.test} or {"dev": DEV}


def _translate_all(run: Run, sets: dict[str, HeldOut]) -> dict[str, list[str]]:
    run.start_ray()
    from cluster.capacity import present_nodes

    gpu = run.recipe.cluster.device != "cpu" and any(node.gpus for node in present_nodes())
    starts = [(name, first) for name in sets for first in range(0, len(sets[name].sources), CHUNK_LINES)]
    chunks = [sets[name].sources[first : first + CHUNK_LINES] for name, first in starts]
    translate = partial(_translate, ModelParts.of(run), "cuda" if gpu else "cpu")
    translations: dict[str, list[str]] = {name: [] for name in sets}
    for (name, _), lines in zip(starts, run.spread("evaluate", translate, chunks, gpu=gpu), strict=True):
        translations[name] += lines
    return translations


def _translate(parts: ModelParts, device: str, lines: list[str]) -> list[str]:
    import torch

    from transformer.translator import Translator

    key = digest([parts.weights.digest(), parts.vocabulary.digest(), parts.recipe.as_written(), device])
    if key not in _loaded:
        _loaded.clear()
        torch.set_num_threads(1)  # each task has one core
        with tempfile.TemporaryDirectory() as folder:
            parts.write(Path(folder))
            _loaded[key] = Translator.load(folder, device)
    return _loaded[key].translate(lines)
