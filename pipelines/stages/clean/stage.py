"""clean: read every corpus, set dev and test aside untouched, and keep the pairs worth training on."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pipelines.console.errors import UserError
from pipelines.corpora.directions import Direction, in_words
from pipelines.corpora.texts import HeldOut
from pipelines.recipes import Holdout, Recipe
from pipelines.recipes.choices import CHOSEN, HOLDOUT
from pipelines.recipes.corpus_files import CorpusFile
from pipelines.recipes.schema import AUTO
from pipelines.stages.clean import inheritance, report, shards, training_pairs
from pipelines.stages.clean.balance import balanced
from pipelines.stages.clean.language import SAMPLE_PAIRS, are_swapped, check_languages
from pipelines.stages.clean.layout import ANCESTORS, DEV, PLOT, REPORT, TRAIN, file_of_test_set
from pipelines.stages.clean.readings import Library
from pipelines.stages.clean.selection import Selected
from pipelines.stages.clean.workers import Workers
from pipelines.stages.fetch import corpus_settings, fetched_files
from pipelines.stages.stage import Stage, Tools
from pipelines.store.files import digest
from pipelines.store.place import Place
from pipelines.store.shelf import Output
from pipelines.store.workdir import Workdir
from pipelines.tracking.report import Dataset, Report


@dataclass
class Clean(Stage):
    name = "clean"
    revision = 2  # of the readers, of normalisation and of the rules
    takes_turns = True
    trained_on = (TRAIN, DEV)

    workdir: Workdir
    corpus_files: list[CorpusFile]
    fetch: Output
    augment: Output | None

    @staticmethod
    def settings(recipe: Recipe) -> dict[str, Any]:
        unread = () if recipe.data.is_multilingual else ("data.temperature",)
        settings = recipe.settings("data", "clean", without=("data.train", "data.dev", "data.test", *unread))
        for key, corpus in recipe.data.corpora().items():
            settings |= corpus_settings(key, corpus)
        if isinstance(recipe.data.dev, Holdout):
            settings[HOLDOUT] = AUTO if HOLDOUT in recipe.open_keys else recipe.data.dev.holdout
        return settings

    def inputs(self) -> dict[str, str]:
        synthetic = {"the synthetic pairs": self.augment.digest()} if self.augment else {}
        return self.fetch.details["sha256"] | synthetic

    def make(self, output: Output, tools: Tools) -> None:
        scratch, languages = output.folder / "scratch", self.recipe.data.languages
        if not tools.from_scratch and (
            ancestor := inheritance.find_ancestor(self.workdir, output, languages)
        ):
            self._inherit(ancestor, output, scratch, tools)
        else:
            self._clean(output, scratch, tools)
        if not output.details["training_rows"]:
            raise UserError(
                f"No training pair is left: {self.summary(output)}. Check the corpus, or those rules."
            )
        scratch.remove()

    @staticmethod
    def summary(output: Output) -> str:
        metrics = output.metrics
        dropped = [
            f"{name.removeprefix('dropped/')} {count:,}"
            for name, count in metrics.items()
            if name.startswith("dropped/") and count
        ]
        kept = f"kept {metrics['pairs_kept']:,} of {metrics['pairs_read']:,} pairs"
        parts = [kept, *([f"dropped by {', '.join(dropped)}"] if dropped else [])]
        if sizes := output.details.get("directions"):
            shares = (f"{name} {rows / sum(sizes.values()):.0%}" for name, rows in sizes.items())
            parts.append(f"an epoch is {', '.join(shares)}")
        return "; ".join(parts)

    @staticmethod
    def warnings(output: Output) -> list[str]:
        losses = [f"{loss} See {output.folder / REPORT}" for loss in output.details.get("losses", [])]
        return [*output.details.get("swapped", {}).values(), *losses, *output.details.get("no_dev", [])]

    def objection(self, output: Output) -> str | None:
        lost = [name for name in self.recipe.data.test if file_of_test_set(name) not in output.files]
        return f"its copy of the test set {lost[0]} was damaged" if lost else None

    def report(self, output: Output) -> Report:
        datasets = []
        for key, corpus in self.recipe.data.corpora().items():
            files = [file for file in self.corpus_files if file.corpus == key]
            content = digest(
                [corpus.member, corpus.limit, *(output.manifest.inputs[file.label] for file in files)]
            )
            datasets.append(Dataset(corpus.name, key.split(".")[1], content, files[0].resource.shown))
        return Report(
            metrics=output.metrics,
            tables=json.loads(output.read(REPORT)) if REPORT in output.files else {},
            files=output.only(PLOT),
            datasets=datasets,
        )

    def _inherit(self, ancestor: Output, output: Output, scratch: Place, tools: Tools) -> None:
        data = self.recipe.data
        unchanged = inheritance.unchanged_sets(ancestor, output.manifest, data.languages)
        new_sets = []
        for name in data.test:
            keys, file = [f"data.test.{name}"], file_of_test_set(name)
            if name not in unchanged:
                new_sets.append(self._set_aside(output, keys, file))
            elif file not in ancestor.files:
                self._set_aside(output, keys, file)
        workers = Workers.for_pairs(ancestor.details["training_rows"], tools.ray)
        inheritance.inherit(ancestor, output, self.recipe, new_sets, scratch, workers)
        output.details[ANCESTORS] = [
            *ancestor.details.get(ANCESTORS, []),
            self.workdir.relative(ancestor.folder),
        ]

    def _clean(self, output: Output, scratch: Place, tools: Tools) -> None:
        recipe, data = self.recipe, self.recipe.data
        corpora = data.corpora()
        if recipe.clean.language:
            for corpus in corpora.values():
                check_languages(corpus.languages)
        sets = [self._set_aside(output, [f"data.test.{name}"], file_of_test_set(name)) for name in data.test]
        if dev_keys := [key for key in corpora if key.split(".")[1] == "dev"]:
            sets.append(self._set_aside(output, dev_keys, DEV))

        library = Library(recipe, self.workdir, self.corpus_files, self.fetch, self.augment, self.revision)
        readings = library.readings(scratch, tools.ray, from_scratch=tools.from_scratch)
        batches = training_pairs.batches_of(recipe, readings)
        if HOLDOUT in recipe.open_keys:
            output.details[CHOSEN] = {
                HOLDOUT: max(training_pairs.holdouts(recipe, batches).values(), default=1)
            }
        workers = Workers.for_pairs(sum(batch.chunk.pairs for batch in batches), tools.ray)
        selected = training_pairs.select(recipe, batches, sets, scratch, workers)
        kept = balanced([each.kept for each in selected], data.temperature)
        rows = sum(part.count for part in kept)
        writers = workers if workers.ray else Workers.for_pairs(rows, tools.ray)  # weights may have made many
        output.files |= shards.write_shards(kept, output.folder, writers)
        if dev := HeldOut.joined([each.holdout_set for each in selected]):
            with output.writing() as folder:
                dev.write(folder / DEV)
        either_way = training_pairs.digest_either_way(data.languages, selected)
        output.details.update(
            training_rows=rows,
            # The vocabulary of several directions has tags, and so serves no other recipe.
            pairs_either_way=None if data.is_multilingual else either_way,
            readings=[self.workdir.relative(reading.output.folder) for reading in readings.values()],
        )
        by_corpus = defaultdict(list)
        for batch, each in zip(batches, selected, strict=True):
            by_corpus[batch.corpus].append(each)
        self._account_for(output, by_corpus)
        if data.is_multilingual:
            self._account_for_directions(output, kept, set((dev or sets[-1]).directions))

    def _set_aside(self, output: Output, keys: list[str], file: str) -> HeldOut:
        """Stores the dev or test corpora of these recipe keys as one set."""
        data, sets = self.recipe.data, []
        for key in keys:
            corpus = data.corpora()[key]
            with fetched_files(self.fetch, self.corpus_files, key) as paths:
                held_out = HeldOut.of(self.recipe.task.read(corpus, paths, strict=True))
            sample = held_out.part(slice(None, None, len(held_out) // SAMPLE_PAIRS + 1))
            self._check_sides(output, key, zip(sample.sources, sample.targets, strict=True))
            sets.append(held_out.in_direction(corpus.languages if data.is_multilingual else None))
        whole = HeldOut.joined(sets)
        with output.writing() as folder:
            whole.write(folder / file)
        return whole

    def _account_for_directions(
        self, output: Output, kept: list[shards.Kept], of_dev: set[Direction]
    ) -> None:
        directions = self.recipe.data.directions
        sizes = {each: sum(part.count for part in kept if part.direction == each) for each in directions}
        if empty := [each for each in directions if not sizes[each]]:
            raise UserError(
                f"No training pair is left from {in_words(empty)}: {self.summary(output)}. "
                "Check its corpora, or those rules."
            )
        output.details["directions"] = {"-".join(each): rows for each, rows in sizes.items()}
        if unwatched := [each for each in directions if each not in of_dev]:
            output.details["no_dev"] = [
                f"data.dev has nothing from {in_words(unwatched)}, which therefore has no say in early "
                "stopping or the choice of a champion. Give each direction a dev corpus."
            ]

    def _account_for(self, output: Output, corpora: dict[str, list[Selected]]) -> None:
        data = self.recipe.data
        for key, selected in corpora.items():
            sample = [(pair["source"], pair["target"]) for each in selected for pair in each.sample]
            self._check_sides(output, key, sample)
        shares = {self._label(key): [each.share for each in selected] for key, selected in corpora.items()}
        everything = [share for some in shares.values() for share in some]
        tables = report.tables(shares, parallel=data.task == "translation")
        output.metrics.update(report.counts(everything))
        output.details["losses"] = report.large_losses(tables["counts"])
        with output.writing() as folder:
            (folder / REPORT).write_text(json.dumps(tables, indent=1))
            sources, targets = (", ".join(dict.fromkeys(side)) for side in zip(*data.directions, strict=True))
            report.plot_lengths(everything, (sources, targets), folder / PLOT)

    def _check_sides(self, output: Output, key: str, sample: Iterable[tuple[str, str]]) -> None:
        source, target = languages = self.recipe.data.corpora()[key].languages
        if self.recipe.data.task == "translation" and are_swapped(sample, languages):
            output.details.setdefault("swapped", {})[key] = (
                f"The sides of {self._label(key)} seem to be swapped: its source reads as {target}, and its "
                f"target as {source}. Exchange its files or its `columns`; `dragoman preview` shows them."
            )

    def _label(self, key: str) -> str:
        return f"{self.recipe.data.corpora()[key].name} ({key})"
