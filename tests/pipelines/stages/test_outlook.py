"""What a run says of a training before it, and what `status` says of a changed one."""

import json
import re
from pathlib import Path

import pytest

from pipelines.engine.results import of_status
from pipelines.engine.run import Run
from pipelines.recipes import load_recipe
from pipelines.stages.changes import changed_settings
from pipelines.stages.train.outlook import doubts
from pipelines.store.place import Place
from pipelines.store.shelf import Manifest, Output


def doubts_of(name, *overrides, pairs, tokens, held_out=0):
    """On a corpus of so many pairs, with so many tokens on each side."""
    recipe = load_recipe(name, overrides, runnable=False)
    metrics = {"pairs_read": pairs + held_out, "pairs_kept": pairs, "dropped/holdout": held_out}
    metrics |= {"size": recipe.vocab.size, "source_tokens": tokens, "target_tokens": tokens}
    output = Output(Place("/nowhere"), manifest=Manifest(metrics=metrics))
    steps = recipe.train.steps
    return doubts(recipe, output, output, output, steps, steps * recipe.train.batch_tokens / tokens)


@pytest.mark.parametrize(
    ("name", "pairs", "tokens"),  # on the low side, which is the side that is warned of
    [
        ("multi30k-quick", 28_900, 450_000),
        ("multi30k-best", 28_900, 470_000),
        ("wmt14-en-de-base", 4_000_000, 110_000_000),
        ("wmt14-en-de-big", 4_000_000, 110_000_000),
        ("wmt14-en-de-best", 4_000_000, 110_000_000),
        ("wmt14-en-de-muon", 4_000_000, 110_000_000),
        ("wmt14-en-fr-big", 30_000_000, 900_000_000),
    ],
)
def test_a_built_in_recipe_is_not_warned_of_on_its_own_corpus(name, pairs, tokens):
    assert doubts_of(name, pairs=pairs, tokens=tokens) == []


def test_a_recipe_too_large_for_its_corpus_is_told_each_fault():
    epochs, vocabulary, holdout = doubts_of("small", pairs=10_000, tokens=128_000, held_out=2_000)
    assert "64 epochs with no early stop" in epochs
    assert "32 tokens for each" in vocabulary and "vocab.size" in vocabulary
    assert "17% of the corpus" in holdout


@pytest.mark.parametrize(
    "cure", ["train.patience=3", "average.best=2", "train.steps=1000", "train.weight_decay=1"]
)
def test_each_cure_for_many_epochs_ends_the_warning(cure):
    assert doubts_of("small", "vocab.size=3000", cure, pairs=10_000, tokens=128_000) == []


def test_a_run_that_ends_inside_its_warm_up_is_warned_of():
    [warning] = doubts_of("small", "train.steps=400", pairs=100_000, tokens=2_000_000)
    assert "step 400, inside its warm-up of 400" in warning


@pytest.mark.parametrize(("every", "warnings"), [(100, 0), (400, 0), (300, 1)])
def test_validations_that_miss_the_checkpoints_leave_average_best_no_choice(every, warnings):
    keys = "average.best=2", "train.checkpoint_every=200", f"train.validate_every={every}"
    assert len(doubts_of("small", *keys, pairs=100_000, tokens=2_000_000)) == warnings


def test_a_run_tells_its_size_and_time_and_status_keeps_them(trained, copy):
    stage = trained.result["stages"]["train"]
    parameters = stage["metrics"]["parameters"]
    epochs = json.loads(Path(stage["dir"], "history.json").read_text())[-1][1]["train/epoch"]
    told = trained.command.stderr
    assert f"Training {parameters:,} parameters for 300 steps, or {epochs:.1f} epochs." in told
    assert len(re.findall(r"expected to take [\d.]+ (s|min)", told)) == 1

    longer = Run.load(copy.folder / "tiny.yaml", ["train.steps=1200"], copy.workdir)
    estimate = of_status(longer)["stages"]["train"]["estimate"]
    assert (estimate["parameters"], estimate["steps"]) == (parameters, 1200)
    assert estimate["epochs"] == pytest.approx(4 * epochs, abs=0.01)
    assert estimate["seconds_left"] == pytest.approx(0.75 * estimate["seconds"], abs=0.1)
    assert estimate["seconds"] > 0


def test_status_does_not_blame_a_key_that_is_no_longer_read(trained, copy):
    def reason(stage, override):
        run = Run.load(copy.folder / "tiny.yaml", [override], copy.workdir)
        return of_status(run)["stages"][stage]["reason"]

    from_a_model = reason("vocab", f"train.init_from={trained.result['model']}")
    assert "vocab.size" not in from_a_model and "the vocabulary to start from is new" in from_a_model
    assert reason("train", "train.epochs=2") == "train.epochs changed from null to 2"


def test_a_key_that_was_not_read_before_is_given_no_former_value():
    assert changed_settings({}, {"vocab.size": 500}) == ["vocab.size is now 500"]
    assert changed_settings({"data.train.0.limit": 5}, {}) == ["data.train.0.limit changed from 5 to null"]
