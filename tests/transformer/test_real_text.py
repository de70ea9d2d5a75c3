"""`Translator.translate` on paragraphs, markup and terms, with a model that has seen none of them."""

import random
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

from pipelines.corpora.texts import HeldOut
from pipelines.tasks import TASKS
from transformer import Glossary, Translator
from transformer.config import DecodeConfig, ModelConfig, Request
from transformer.decoding import faithful
from transformer.decoding.beam_search import Hypothesis
from transformer.model.transformer import Transformer
from transformer.text.published_vocabulary import PublishedVocabulary, Table
from transformer.text.vocabulary import Vocabulary

STORED = Path(__file__).parent / "stored" / "model-format-1"
SENTENCES = [line.split("\t")[0] for line in STORED.with_suffix(".tsv").read_text("utf-8").splitlines()]
VOCABULARY = Vocabulary.load(STORED / "sentencepiece.model")
UNNUMBERED, OTHERS = (
    ["%s", "%d", "%.1f"],
    ["{name}", "{{ n }}", "%(count)d", "${x}", "https://a.example/b", "&amp;"],
)


@pytest.fixture(scope="module")
def translator():
    return Translator.load(STORED, "cpu")


def untrained(vocabulary=VOCABULARY):
    torch.manual_seed(0)
    config = ModelConfig(d_model=8, d_ff=8, heads=2, encoder_layers=1, decoder_layers=1)
    model = Transformer(config, len(vocabulary), vocabulary.special).eval()
    return Translator(model, vocabulary, DecodeConfig(beam=1, extra_length=0), {})


def writing(change, vocabulary=VOCABULARY):
    """A translator whose ordinary search gives `change` of the text that it reads."""
    translator = untrained(vocabulary)
    translator._best = lambda sources, _: [
        Hypothesis(ids, 0.0) for ids in vocabulary.encode([change(x) for x in vocabulary.decode(sources)])
    ]
    return translator


def unaided(translator, lines):
    return [best.text for [best] in translator.alternatives(lines, Request())]


def test_a_plain_sentence_comes_out_as_the_model_gives_it(translator):
    found = [scored for scored, _ in translator.reviewed(SENTENCES, Request())]
    assert found == [best for [best] in translator.alternatives(SENTENCES, Request())]


def test_the_model_reads_a_reserved_tag_and_decides_what_becomes_of_it():
    vocabulary = Vocabulary.learn(SENTENCES, 400, whole=["<formal>", "<url>", "<br>", "{name}"])
    translator = writing(lambda text: text.replace("<formal> you", "Sie").replace("X1", "X1!"), vocabulary)
    lines = ["<formal> you see <url> of {name}", "<other> you<br>too"]
    assert translator.translate(lines) == ["Sie see <url> of {name}!", "<other>! you<br>too"]


def test_each_sentence_is_translated_alone_and_the_spacing_is_put_back(translator):
    line = "{} {}  {}\t{}".format(*SENTENCES[:4])
    assert translator.translate([line]) == ["{} {}  {}\t{}".format(*unaided(translator, SENTENCES[:4]))]
    assert (
        translator.translate([line], split=False)
        == unaided(translator, [line])
        != translator.translate([line])
    )


HEADLINE, STORY = "The king thanks the old Dog today", "She asks whether the cat has found an aunt."


def forgetful(text):
    """Leaves out a headline that runs into its story."""
    return STORY if STORY in text else text


@pytest.mark.parametrize("headline", [HEADLINE, f"<b>{HEADLINE}</b>"])
def test_a_headline_that_the_model_leaves_out_is_translated_apart(headline):
    line = f"{headline} {STORY} The dog sleeps. The cat sleeps."
    assert writing(forgetful).translate(["A cat.", line, "A dog."]) == ["A cat.", line, "A dog."]


def test_a_short_translation_stays_where_no_cut_adds_to_it_or_nothing_is_to_be_split():
    alone, rest = f"{HEADLINE} {STORY}", " The dog sleeps. The cat sleeps."
    assert writing(forgetful).translate([alone]) == [STORY]
    assert writing(forgetful).translate([f"{alone}<br>{rest}"], split=False) == [f"{STORY}<br>{rest}"]
    terse = writing(lambda text: text if "sleeps" in text else text[: len(text) // 3].strip())
    assert terse.translate([alone + rest]) == [alone[: len(alone) // 3].strip() + rest]


def test_spaces_between_sentences_follow_the_script_that_is_written():
    assert writing(lambda _: "A dog.").translate(["犬です。猫です。"]) == ["A dog. A dog."]
    assert writing(lambda _: "犬。").translate(["A dog. A cat."]) == ["犬。犬。"]


def test_what_has_no_words_is_copied(translator):
    lines = [
        "358",
        "3.50",
        "-",
        "* * *",
        "🎉",
        "https://example.org/help",
        "<b>%s</b>: {n} €",
        "12:30  –  14:00",
    ]
    assert translator.checked(lines) == [(line, ()) for line in lines]


def test_scores_are_of_the_model_unaided(translator):
    lines = [" ".join(SENTENCES[:3]), "358", "A <b>dog</b> sees {name}."]
    answers = TASKS["translation"].answer(translator, HeldOut(lines, [lines]))
    assert answers == unaided(translator, lines)
    assert not set(answers) & set(translator.translate(lines))


def test_a_tag_moves_with_its_words(translator):
    lines = ["A woman must <b>draw</b> the <i>big balls</i>.", "Now <b>the woman</b> forgets a horse."]
    assert translator.translate(lines) == [
        "Eine Frau muss die <i>großen Bälle</i> <b>zeichnen</b>.",
        "Jetzt vergisst <b>die Frau</b> ein Pferd.",
    ]


@pytest.mark.parametrize(
    "frame",
    [
        "<p>{}</p> <p> {} </p>",
        "<ul> <li>{}</li><li><b>{}</b></li> </ul>",
        "<v Ann><i>{} {}",
        "{{\\an8}}{}<br/>{} 🎉",
        "<i>{} <00:01.500>{}</i>",
        "{}&nbsp;{}</i>",
        "{{n, plural, one {{{}}} other {{{}}}}}",
    ],
)
def test_markup_between_sentences_stays_where_it_was(translator, frame):
    assert translator.translate([frame.format(*SENTENCES[:2])]) == [
        frame.format(*unaided(translator, SENTENCES[:2]))
    ]


def marked_up(draw, depth=0):
    def part():
        kind = draw.random()
        if kind < 0.25 and depth < 3:
            name = draw.choice(["b", "i", "ph", "li"])
            return f'<{name} id="{draw.randrange(10**9)}">{marked_up(draw, depth + 1)}</{name}>'
        if kind < 0.45:
            return draw.choice([*UNNUMBERED, *OTHERS, "<br/>", "<img/>", "<x/>"])
        return draw.choice(["the dog", "sees", "a cat.", "Now", "X1", "犬。", "12", ","])

    return "".join(part() + draw.choice(["", " ", " ", " ", " ", "  "]) for _ in range(draw.randint(0, 5)))


def family(line):
    root = ElementTree.fromstring(f"<line>{line}</line>")
    return Counter((a.tag, a.get("id"), b.tag, b.get("id")) for a in root.iter() for b in a if b.get("id"))


@pytest.mark.parametrize("name", ["trained", "untrained", "stuttering", "inventing", "silent"])
def test_whatever_the_model_writes_markup_comes_out_once_and_well_nested(translator, name):
    model = {
        "trained": translator,
        "untrained": untrained(),
        "stuttering": writing(lambda text: f"{text} {text}"),
        "inventing": writing(lambda text: f"<b> R&D %s < {' '.join(text.split()[::-1])} {{name}} </i>"),
        "silent": writing(lambda _: ""),
    }[name]
    lines = [f"<p>{marked_up(random.Random(f'{name}{seed}'))}</p>" for seed in range(30)]
    for line, output in zip(lines, model.translate(lines, beam=1), strict=True):
        assert family(output) == family(line)
        for each in [*OTHERS[:-1], "<br/>", "<img/>", "<x/>"]:
            assert output.count(each) == line.count(each), line
        unnumbered = "|".join(map(re.escape, UNNUMBERED))
        assert re.findall(unnumbered, output) == re.findall(unnumbered, line)


def test_what_the_model_writes_beside_markup_does_not_change_it():
    model = writing(lambda text: text.replace(" page", "-Seite").replace("percent", "%").replace("and", "&"))
    assert model.translate(
        ["The https://a.example page", "%d percent", "<b>Salt and pepper</b>", "5 percent"]
    ) == [
        "The https://a.example -Seite",
        "%d %%",
        "<b>Salt &amp; pepper</b>",
        "5 %",
    ]


@pytest.mark.parametrize(
    "line", ["Pay $%.2f now", "Pay $<x/> or US$%d", "Ask %s@example.org", "Open copy.{ext}"]
)
def test_a_sign_that_touches_a_placeholder_is_kept(line):
    assert writing(lambda text: text).checked([line]) == [(line, ())]


def test_what_only_looks_like_markup_is_not_taken_from_a_translation():
    model = writing(lambda text: text.replace("Example", "www.example.org").replace("cent", "%-Satz"))
    assert model.translate(["A cent of <b>it</b>"])[0].count("%-Satz") == 1
    assert model.translate(["A cent of Example", "{name} likes Example"]) == [
        "A %-Satz of www.example.org",
        "{name} likes www.example.org",
    ]
    assert writing(lambda _: "a | b {c} $d").translate(["A plain sentence."]) == ["a | b {c} $d"]


def test_a_term_takes_the_place_of_the_models_own_word(translator):
    glossary = Glossary([("horse", "Buch"), ("zebra", "Zebra")])
    lines = ["Now the woman forgets a horse.", SENTENCES[1]]
    changed, other = translator.translate(lines, glossary=glossary)
    assert (changed.split()[-1], "Frau" in changed, "Pferd" in changed) == ("Buch.", True, False)
    assert [other] == unaided(translator, lines[1:])


def test_a_term_that_search_puts_astray_is_given_to_the_model_in_the_source(translator, monkeypatch):
    read, search = [], faithful.constrained_search

    def watched(models, sources, *others):
        read.extend(VOCABULARY.decode(sources))
        return search(models, sources, *others)

    monkeypatch.setattr(faithful, "constrained_search", watched)
    monkeypatch.setattr(faithful, "_is_astray", lambda draft, *_: "woman" in draft.sentence.text)
    translator.translate(
        ["A woman sees a horse.", "A dog sees a horse."], glossary=Glossary([("horse", "Ross")])
    )
    assert read[2:] == ["A woman sees a Ross."]


def test_any_one_of_a_terms_translations_will_do(translator):
    lines, glossary = ["Now the woman forgets a horse."], Glossary([("horse", "Ross"), ("horse", "Pferd")])
    assert translator.translate(lines, glossary=glossary) == unaided(translator, lines)


@pytest.mark.parametrize("wanted", ["Köter", "Hund vom Hof", "柴犬", "C++"])
def test_a_term_is_written_each_time_even_by_an_untrained_model(wanted):
    [found] = untrained().checked(["A dog sees {name} and a dog."], glossary=Glossary([("dog", wanted)]))
    assert (found.text.count(wanted) >= 2, found.text.count("{name}")) == (True, 1)
    assert "term_missed" not in found.doubts


def test_a_vocabulary_that_loses_characters_keeps_terms_and_signs_or_says_so():
    pieces, stored = VOCABULARY.pieces(), (STORED / "sentencepiece.model").read_bytes()
    symbols = [n for n, piece in enumerate(pieces) if piece.startswith("<")]
    lossy = PublishedVocabulary.of(Table(pieces, symbols, [], VOCABULARY.special), stored, stored, {})
    glossary = Glossary([("dog", "Ōkami"), ("cat", "猫")])
    dog, cat = untrained(lossy).checked(["A dog.", "A cat."], glossary=glossary)
    assert "Ōkami" in dog.text
    assert ("term_missed" in dog.doubts, "term_missed" in cat.doubts) == (False, True)
    assert "→" in untrained(lossy).translate(["The dog → a cat."])[0]
    for lost in ("東京", "≈1.5", "2×3"):
        assert lost in untrained(lossy).translate([f"The dog sees {lost}."])[0]
