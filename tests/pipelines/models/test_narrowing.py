"""Choosing among a multilingual model's directions, in commands and in recipes."""

import pytest
import sentencepiece

from pipelines.cli.translate import _handling
from pipelines.console.errors import UserError
from pipelines.models.export import export_model
from pipelines.models.export.to_dragoman import copy_model
from pipelines.models.given import model_folder
from pipelines.models.lineage import given_models
from pipelines.models.parts import model_settings
from pipelines.recipes import load_recipe
from pipelines.store.workdir import Workdir
from tests.transformer.model_folders import TRANSLATOR, multilingual
from transformer import Translator
from transformer.config import Request
from transformer.folder import read_settings

LINES = ["The old dog sees a cat."]
BASE = ["data.source=en", "data.target=de", "data.train=a.tsv", "data.dev=dev.tsv", "data.train.1=b.tsv"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return multilingual(tmp_path_factory.mktemp("models") / "several")


def models_of(*overrides):
    return given_models(load_recipe("small", [*BASE, *overrides]), Workdir.at("runs"))


@pytest.mark.parametrize(
    ("wanted", "target"),
    [((None, "fra"), "fr"), (("de", None), "en"), ((None, "en"), "en"), (("en", "de-DE"), "de")],
)
def test_a_copy_of_what_was_chosen_needs_no_target(folder, tmp_path, wanted, target):
    copy_model(model_folder(str(folder), "runs", wanted, ["target"]), tmp_path / "copy")
    assert not any(file.is_symlink() for file in (tmp_path / "copy").iterdir())
    expected = Translator.load(folder).alternatives(LINES, Request(), target=target)
    assert Translator.load(tmp_path / "copy").alternatives(LINES, Request()) == expected
    assert len(read_settings(folder).directions) == 4


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ((None, None), "fr to en. Choose with --target"),
        (("en", None), "translates en to de, en to fr. Choose with --target"),
        ((None, "en"), "translates de to en, fr to en. Choose with --source"),
        (("de", "fr"), "and not from de to fr"),
    ],
)
def test_an_open_or_impossible_choice_is_refused(folder, wanted, message):
    with pytest.raises(UserError, match=message):
        model_folder(str(folder), "runs", wanted, ["target", "source"])


@pytest.mark.parametrize(
    ("keys", "direction"),
    [
        (["path=b.de"], ("de", "en")),
        (["path=news.2020.de.shuffled.deduped.gz"], ("de", "en")),
        (["path=en/de.txt"], ("de", "en")),
        (["path=mono.tgz", "member=news.de"], ("de", "en")),
        (["path=pairs_de.tsv"], ("en", "de")),
        (["path=b.en"], ("en", "de")),
        (["path=b.fr", "target=fr"], ("fr", "en")),
    ],
)
def test_translated_by_reads_the_language_that_the_file_is_named_for(folder, keys, direction):
    [model] = models_of(*(f"data.train.1.{key}" for key in [*keys, f"translated_by={folder}"])).values()
    assert model.settings.directions == (direction,)


@pytest.mark.parametrize("name", ["mono.txt", "news.de-en.txt"])
def test_the_language_of_a_lone_file_is_never_guessed(folder, name):
    with pytest.raises(UserError, match=r"Name the file \*\.en or \*\.de"):
        models_of(f"data.train.1.path={name}", f"data.train.1.translated_by={folder}")


def test_a_glossary_is_read_in_the_source_that_was_chosen(folder, tmp_path):
    (table := tmp_path / "terms.csv").write_text("de,fr,en\nHund,chien,hound\n")

    def terms(source):
        narrowed = model_folder(str(folder), "runs", (source, "en"), ["target"])
        return _handling("several", False, True, str(table), narrowed).terms

    assert terms("fr") == (("chien", "hound"),)
    with pytest.raises(UserError, match="Choose with --source"):
        terms(None)


def test_a_model_is_named_by_all_its_directions():
    first, second = (
        model_settings(load_recipe("small", [*BASE, f"data.train.1.source={source}"]))
        for source in ("fr", "es")
    )
    assert first != second


def test_a_parent_must_have_the_tag_of_every_target(folder):
    assert models_of(f"train.init_from={folder}", "data.train.1.source=cs")
    with pytest.raises(UserError, match="has no tag for cs"):
        models_of(f"train.init_from={folder}", "data.train.1.target=cs")
    with pytest.raises(UserError, match="can be fine-tuned in only one"):
        models_of(f"train.init_from={TRANSLATOR}", "data.train.1.target=fr")


def test_an_export_prompted_as_its_card_says_scores_as_we_do(folder, tmp_path):
    import ctranslate2

    french, export = model_folder(str(folder), "runs", (None, "fr")), tmp_path / "export"
    export_model(french, "ctranslate2", export, None)
    pieces = sentencepiece.SentencePieceProcessor(str(export / "sentencepiece.model"))
    assert f"`<to:fr>` (id {pieces.piece_to_id('<to:fr>')})" in (export / "README.md").read_text()
    [line] = pieces.encode(LINES, out_type=str)
    [theirs] = ctranslate2.Translator(str(export)).score_batch([["<to:fr>", *line]], [line])
    [ours] = Translator.load(french, "cpu").rescore(LINES, LINES)
    assert sum(theirs.log_probs) == pytest.approx(ours.log_probability, abs=1e-3)
