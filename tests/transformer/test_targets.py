"""A model of several directions: its tags, its folder, and choosing a target in Python."""

import json
import pickle
import shutil

import pytest
import sentencepiece

from tests.transformer.model_folders import TRANSLATOR, multilingual, untrained
from transformer import Translator
from transformer.config import DecodeConfig, Request
from transformer.decoding.search_batches import search_all
from transformer.errors import ModelError
from transformer.folder import VOCABULARY_FILE, read_settings
from transformer.text.target_tags import tag_of, target_tags, toward
from transformer.text.vocabulary import Vocabulary
from transformer.trained import read_model

LINES = ["The old dog sees a cat.", "<to:de> A bird."]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return multilingual(tmp_path_factory.mktemp("models") / "several")


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_text_that_spells_a_tag_stays_text_even_if_the_corpus_is_full_of_it(algorithm):
    lines = [f"<to:de> line {n} <to:fr>" for n in range(50)] + ["<to:de>"]
    plain = Vocabulary.learn(lines, 300, algorithm=algorithm, symbols=[tag_of("de"), tag_of("fr")])
    tags, french = target_tags(plain), toward(plain, "fr")
    for line, (first, *rest) in zip(lines, french.encode(lines), strict=True):
        assert first == tags["fr"] and not set(rest) & set(tags.values())
        assert french.encode_targets([line]) == [rest] and french.decode([rest]) == [line]


def test_each_target_is_searched_for_with_its_own_piece_first(folder):
    pieces = sentencepiece.SentencePieceProcessor(str(folder / VOCABULARY_FILE))
    model, _ = read_model(folder, read_settings(folder))
    translator, scores = pickle.loads(pickle.dumps(Translator.load(folder, "cpu"))), set()
    assert translator.targets == ["de", "fr", "en"]
    for target in translator.targets:
        sources = [[pieces.piece_to_id(f"<to:{target}>"), *ids] for ids in pieces.encode(LINES)]
        expected = [best.score for [best] in search_all([model], sources, DecodeConfig(1, extra_length=5))]
        found = [best.score for [best] in translator.alternatives(LINES, Request(beam=1), target=target)]
        assert found == pytest.approx(expected, abs=1e-4)
        scores.add(round(found[0], 3))
    assert len(scores) == 3


def test_sentences_are_found_by_the_rules_of_the_directions_source(folder):
    translator, line = (
        Translator.load(folder, "cpu"),
        ["Er kam am 3. Oktober mit Herrn Meier bzw. Frau Schmidt."],
    )
    whole = translator.translate(line, target="en", split=False)
    assert (
        translator.translate(line, target="en")
        == whole
        != translator.translate(line, source="en", target="en")
    )


def test_a_target_is_never_guessed(folder):
    translator, single = Translator.load(folder), Translator.load(TRANSLATOR)
    with pytest.raises(ModelError, match=r"to de, fr, en\. Give one"):
        translator.translate(LINES)
    with pytest.raises(ModelError, match="and not to 'cs'"):
        translator.translate(LINES, target="cs")
    with pytest.raises(ModelError, match="to de, and not to 'fr'"):
        single.translate(LINES, target="fr")
    assert single.translate(LINES, target="de") == single.translate(LINES)


def test_only_a_model_with_tags_has_the_format_that_the_release_refuses(folder, tmp_path):
    several, one = (
        json.loads((x / "config.json").read_text()) for x in (folder, untrained(tmp_path / "one"))
    )
    assert (several["format"], one["format"]) == (2, 1)
    assert list(several) == [*one, "directions"]


@pytest.mark.parametrize(
    "directions",
    [[], ["en", "de"], [["en", "fr"]], [["en", "de"], ["en", 1]], [["en", "de"], ["en", "cs"]], 3],
)
def test_damaged_directions_are_refused(folder, tmp_path, directions):
    settings = shutil.copytree(folder, tmp_path / "copy") / "config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"directions": directions}))
    with pytest.raises(ModelError, match="is damaged"):
        Translator.load(settings.parent)
