"""A set of several directions, against sacreBLEU on each."""

import pytest
from sacrebleu import corpus_bleu

from pipelines.corpora.texts import HeldOut
from pipelines.scoring import Extras
from pipelines.tasks import Translation

ROWS = [
    ("de", "Der alte Hund sieht eine Katze.", "Der alte Hund sieht eine Maus."),
    ("zh", "那只老狗看见一只猫。", "那只老狗看见一只鸟。"),
    ("de", "Die Tür ist heute nicht offen.", "Die Tür ist heute nicht zu."),
    ("de", "Ein Haus steht am See.", "Ein Haus steht am See."),
]
DEV = HeldOut(list("abcd"), [[row[2]] for row in ROWS], [("en", row[0]) for row in ROWS])


def test_each_direction_has_its_own_tokeniser_and_counts_the_same():
    expected = {}
    for target, tokeniser in {"de": "13a", "zh": "zh"}.items():
        _, answers, references = zip(*(row for row in ROWS if row[0] == target), strict=True)
        expected[f"en-{target}/bleu"] = corpus_bleu(answers, [references], tokenize=tokeniser).score
    assert all(expected.values())
    expected["bleu"] = sum(expected.values()) / 2
    arguments = [row[1] for row in ROWS], DEV, "de", Extras()
    scores = Translation().score(*arguments)
    assert {name: scores.metrics[name] for name in expected} == pytest.approx(expected)
    assert Translation().headline_score(*arguments) == pytest.approx(expected["bleu"])
    assert "|tok:13a+zh|" in scores.signatures["bleu"] and scores.signatures["bleu"].endswith("|mean:2")


def test_validation_takes_as_many_sentences_of_each_direction():
    assert [DEV.head(count).sources for count in (1, 4, 99)] == [list("ab"), list("acb"), list("acdb")]
    assert DEV.in_direction(None).head(2).sources == list("ab")


def test_a_spread_sample_reaches_the_far_end_of_each_direction():
    dev = HeldOut(list("abcdefghXY"), [[""]] * 10, [("en", "de")] * 8 + [("en", "fr")] * 2)
    assert ["".join(dev.spread(count).sources) for count in (4, 8, 99)] == ["aeXY", "acegXY", "abcdefghXY"]
