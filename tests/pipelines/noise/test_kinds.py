"""Each kind of noise, on pairs in several scripts."""

import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.noise.anchors import Lexicon
from pipelines.noise.casing import in_capitals, in_title_case
from pipelines.noise.joining import joined
from pipelines.noise.numbers import with_another_number
from pipelines.noise.protected import Protected
from pipelines.noise.verbatim import random_item, with_item

PROTECTED = Protected(["[[br]]", "acme"])
CODE = [
    *("{name}", "{1}", "{{user}}", "{n, plural, one {# file} other {# files}}", "${home}", "$home"),
    *("%s", "%(count)d", "%1$s", "%.2f", "%lld", '<a href="x y">', "</b>", "&amp;", r"\n", "`ls -l`"),
    *("https://example.org/a?b=c", "www.example.org", "me@example.org", "file_name.txt", "--force"),
    *("{file_count, plural, one {# file} other {# files}}", "`my_tool build`", "-r", "/etc/hosts", "~/a"),
    *("[[br]]", "acme", "setup.py", "example.com/Foo"),
]


@pytest.mark.parametrize(
    ("language", "text", "capitals", "title"),
    [
        (
            "en",
            "it's a (big) iPhone, 100% sure",
            "IT'S A (BIG) IPHONE, 100% SURE",
            "It's A (Big) iPhone, 100% Sure",
        ),
        ("de", "die große Straße, 5 µm", "DIE GROSSE STRASSE, 5 µM", "Die Große Straße, 5 µm"),
        ("de", "50%ige 3 μm, 5 mW", "50%IGE 3 μM, 5 mW", "50%ige 3 μm, 5 mW"),
        ("el", "μία μέρα", "ΜΙΑ ΜΕΡΑ", "Μία Μέρα"),
        ("tr", "iki ılık şişe", "İKİ ILIK ŞİŞE", "İki Ilık Şişe"),
        ("el", "ένας Μάιος ταΐζει ρολόι", "ΕΝΑΣ ΜΑΪΟΣ ΤΑΪΖΕΙ ΡΟΛΟΪ", "Ένας Μάιος Ταΐζει Ρολόι"),
        ("fr", "« été » à l'Europe", "« ÉTÉ » À L'EUROPE", "« Été » À l'Europe"),
        ("ru", "ёжик в тумане", "ЁЖИК В ТУМАНЕ", "Ёжик В Тумане"),
        ("ja", "犬が{name}と走る。", "犬が{name}と走る。", "犬が{name}と走る。"),
        ("th", "สุนัข วิ่ง", "สุนัข วิ่ง", "สุนัข วิ่ง"),
    ],
)
def test_case_is_that_of_the_language(language, text, capitals, title):
    assert in_capitals(text, language, PROTECTED) == capitals
    assert in_title_case(text, language, PROTECTED) == title


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*CODE, "fuß", "the", "(cat)", "犬"])))
def test_what_a_program_reads_keeps_its_case(words):
    text = " ".join(words)
    for recase, plainly in ((in_capitals, str.upper), (in_title_case, str.title)):
        assert recase(text, "en", PROTECTED) == " ".join(x if x in CODE else plainly(x) for x in words)


def renumbered(pair, languages=("en", "de"), count=60):
    random = np.random.RandomState(0)
    return [copy for _ in range(count) if (copy := with_another_number(pair, languages, PROTECTED, random))]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("Bus # has 2 doors, {1} and 3.5 m.", "3,5 m, {1} und 2 Türen hat Bus #."),
        ("He has # dogs.", "彼は犬を#匹飼っている。"),
        ("(#)", "„#“"),
    ],
)
def test_a_number_is_replaced_alike_on_both_sides(source, target):
    copies = renumbered((source.replace("#", "47"), target.replace("#", "47")))
    numbers = [re.fullmatch(re.escape(source).replace(r"\#", r"(\d+)"), copy[0])[1] for copy in copies]
    assert [copy[1] for copy in copies] == [target.replace("#", number) for number in numbers]
    assert {len(number) for number in numbers} == {2, 3, 4, 5, 6}


@pytest.mark.parametrize(
    "pair",
    [
        ("20 men", "zwanzig Männer"),
        ("1 man and 2 dogs", "1 Mann und 2 Hunde"),
        ("20 men, 20 dogs", "20 Männer, 20 Hunde"),
        ("20 men, twenty dogs", "20 Männer, 20 Hunde"),
        ("20,500 men", "20 500 hommes"),
        ("at 14:30", "um 14:30"),
        ("the 21st day", "der 21. Tag"),
        ("May 21", "den 21:a maj"),
        ("a B52", "eine B52"),
        ("at 15", "15'te"),
        ("50 million", "5000万"),
        ("20 men", "٢٠ رجلا"),
        ("see {x 20 y}", "siehe {x 20 y}"),
        ("9" * 5000, "9" * 5000),
    ],
    ids=lambda pair: pair[0][:20],
)
def test_a_number_that_other_words_depend_on_stays(pair):
    assert renumbered(pair) == []


def test_a_new_number_keeps_the_noun_right():
    numbers = [int(source.split()[0]) for source, _ in renumbered(("23 dogs", "23 собаки"), ("en", "ru"))]
    assert len(numbers) > 30 and all(n % 10 in (2, 3, 4) and n % 100 not in (12, 13, 14) for n in numbers)
    assert renumbered(("23 dogs", "23 x"), ("en", "nolanguage"))


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        (("Hi.", "你好。"), ("Go!", "走!"), ("Hi. Go!", "你好。走!")),
        (("“Why?”", "为什么?"), ("OK.", "OK。"), ("“Why?” OK.", "为什么?OK。")),
        (("「はい。」", "« Oui. »"), ("行く。", "Va."), ("「はい。」行く。", "« Oui. » Va.")),
        (("Hi.", "สวัสดี"), ("Go.", "ไป"), ("Hi. Go.", "สวัสดี ไป")),
        (("안녕.", "नमस्ते।"), ("가.", "जाओ।"), ("안녕. 가.", "नमस्ते। जाओ।")),
        (("Open file", "打开文件"), ("Go.", "走。"), None),
        (("Hi.", "Hallo."), ("Go.", ""), None),
    ],
)
def test_sentences_are_joined_as_their_script_does(first, second, both):
    assert joined(first, second) == both


ANIMALS = {"dog": "犬", "cat": "猫", "lion": "ライオン", "horse": "馬", "bird": "鳥", "panda": "パンダ"}
SIGHTINGS = [
    (f"Some {first} saw {second} there.", f"{ANIMALS[second]}を{ANIMALS[first]}がみた。")
    for first in ANIMALS
    for second in ANIMALS
    if first != second
]


def with_items(pair, item, count=80):
    random, lexicon = np.random.RandomState(0), Lexicon(SIGHTINGS)
    return {with_item(pair, item, lexicon, PROTECTED, random) for _ in range(count)}


def test_an_item_follows_its_word_wherever_the_translation_puts_it():
    assert with_items(("Some dog saw lion there.", "ライオンを犬がみた。"), "4711") == {
        ("Some 4711 dog saw lion there.", "ライオンを4711犬がみた。"),
        ("Some dog saw 4711 lion there.", "4711ライオンを犬がみた。"),
        ("4711 Some dog saw lion there.", "4711ライオンを犬がみた。"),
        ("Some dog saw lion there 4711.", "ライオンを犬がみた4711。"),
        ("Some dog saw lion there. 4711", "ライオンを犬がみた。4711"),
        ("4711", "4711"),
    }


def test_a_number_never_runs_into_a_numeral():
    targets = {target for _, target in with_items(("Ten thousand", "万人が十"), "345")}
    assert targets == {"345", "345 万人が十", "万人が十 345"}


def test_a_repeated_pair_or_a_tie_makes_no_partners():
    repeated, tied = ("walrus", "Walross"), [(f"old apricot {n}", f"Zwetschge alt {n}") for n in range(9)]
    lexicon = Lexicon([*SIGHTINGS, *[repeated] * 9, *tied])
    assert lexicon.anchors(*repeated) == lexicon.anchors(*tied[0]) == []
    assert lexicon.anchors("dog", "犬") == [(0, 0)]


@pytest.mark.parametrize("word", ["お金", "お茶"])
def test_no_anchor_is_inside_a_japanese_word(word):
    pairs = [(f"{animal} has it", f"{name}は{word}をもつ") for animal, name in ANIMALS.items()]
    lexicon = Lexicon([*pairs, *((f"{animal} has", f"{name}はもつ") for animal, name in ANIMALS.items())])
    assert lexicon.anchors("it", word) == []


def test_an_item_enters_no_tag_or_number_and_shifts_no_argument():
    for source, target in with_items(("5 dog <a cat> 7", "5犬<a 猫>7"), "4711") - {("4711", "4711")}:
        assert "<a cat>" in source and "<a 猫>" in target
        assert sorted(re.findall(r"\d+", source)) == sorted(re.findall(r"\d+", target)) == ["4711", "5", "7"]
    assert with_items(("%s saw dog.", "犬を%sがみた。"), "%d") == {None}


def test_items_are_of_every_sort_and_survive_normalisation():
    random = np.random.RandomState(0)
    items = [random_item(random) for _ in range(600)]
    for sort in (r"\d{4}", r"https://\S+", r"\{[a-z]+\}", r"\{\d\}", "%s", r"%\([a-z]+\)d", "[🌰-🛅]"):
        assert any(re.fullmatch(sort, item) for item in items), sort
    assert all(item.isprintable() and unicodedata.is_normalized("NFC", item) for item in items)
