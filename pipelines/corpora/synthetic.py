"""A generated English-German corpus, so that the whole pipeline can run offline.

The English determines the German, which needs agreement (gender, case, number, adjective endings) and
reordering (verb second after a fronted phrase, verb last in a subordinate clause, verb brackets).
"""

import random
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from pipelines.corpora.parts import Resource

SCHEME = "synthetic:"
# Part of each file's location, and so of every cache key: raise it with any change to the sentences.
VERSION = 1
SIZES = {"test": 300, "dev": 300, "train": 20_000}


class Noun(NamedTuple):
    english: str
    english_plural: str
    german: str
    german_plural: str
    gender: str


class Verb(NamedTuple):
    english: str
    english_third_person: str
    english_participle: str
    infinitive: str
    third_person: str
    participle: str
    object_case: str


class Phrase(NamedTuple):
    english: str
    german: str


_BEINGS = [
    Noun("man", "men", "Mann", "Männer", "m"),
    Noun("dog", "dogs", "Hund", "Hunde", "m"),
    Noun("king", "kings", "König", "Könige", "m"),
    Noun("woman", "women", "Frau", "Frauen", "f"),
    Noun("cat", "cats", "Katze", "Katzen", "f"),
    Noun("aunt", "aunts", "Tante", "Tanten", "f"),
    Noun("child", "children", "Kind", "Kinder", "n"),
    Noun("horse", "horses", "Pferd", "Pferde", "n"),
]
_THINGS = [
    Noun("ball", "balls", "Ball", "Bälle", "m"),
    Noun("table", "tables", "Tisch", "Tische", "m"),
    Noun("lamp", "lamps", "Lampe", "Lampen", "f"),
    Noun("bottle", "bottles", "Flasche", "Flaschen", "f"),
    Noun("book", "books", "Buch", "Bücher", "n"),
    Noun("house", "houses", "Haus", "Häuser", "n"),
]
_VERBS = [
    Verb("see", "sees", "seen", "sehen", "sieht", "gesehen", "accusative"),
    Verb("find", "finds", "found", "finden", "findet", "gefunden", "accusative"),
    Verb("paint", "paints", "painted", "malen", "malt", "gemalt", "accusative"),
    Verb("draw", "draws", "drawn", "zeichnen", "zeichnet", "gezeichnet", "accusative"),
    Verb("forget", "forgets", "forgotten", "vergessen", "vergisst", "vergessen", "accusative"),
    Verb("help", "helps", "helped", "helfen", "hilft", "geholfen", "dative"),
    Verb("thank", "thanks", "thanked", "danken", "dankt", "gedankt", "dative"),
]
_ADJECTIVES = [
    Phrase("small", "klein"),
    Phrase("big", "groß"),
    Phrase("old", "alt"),
    Phrase("good", "gut"),
    Phrase("beautiful", "schön"),
]
_ADVERBIALS = [
    Phrase("today", "heute"),
    Phrase("now", "jetzt"),
    Phrase("perhaps", "vielleicht"),
    Phrase("sometimes", "manchmal"),
    Phrase("in the garden", "im Garten"),
]
_MAIN_CLAUSES = [
    Phrase("I know that", "ich weiß, dass"),
    Phrase("we hope that", "wir hoffen, dass"),
    Phrase("he laughs because", "er lacht, weil"),
    Phrase("she asks whether", "sie fragt, ob"),
]
# The finite verb for a singular subject, then for a plural one.
_MODALS = [
    (Phrase("can", "kann"), Phrase("can", "können")),
    (Phrase("must", "muss"), Phrase("must", "müssen")),
    (Phrase("will", "wird"), Phrase("will", "werden")),
]
_HAVE = (Phrase("has", "hat"), Phrase("have", "haben"))

# Article and adjective ending, by case and then by gender or plural.
_DEFINITE = {
    "nominative": {"m": ("der", "e"), "f": ("die", "e"), "n": ("das", "e"), "plural": ("die", "en")},
    "accusative": {"m": ("den", "en"), "f": ("die", "e"), "n": ("das", "e"), "plural": ("die", "en")},
    "dative": {"m": ("dem", "en"), "f": ("der", "en"), "n": ("dem", "en"), "plural": ("den", "en")},
}
_INDEFINITE = {
    "nominative": {"m": ("ein", "er"), "f": ("eine", "e"), "n": ("ein", "es")},
    "accusative": {"m": ("einen", "en"), "f": ("eine", "e"), "n": ("ein", "es")},
    "dative": {"m": ("einem", "en"), "f": ("einer", "en"), "n": ("einem", "en")},
}


@dataclass(frozen=True)
class Clause:
    subject: Phrase
    finite: Phrase
    nonfinite: Phrase
    object: Phrase


def resource(split: str, language: str) -> Resource:
    location = f"{SCHEME}v{VERSION}/{split}.{language}"
    return Resource(location, f"synthetic-{split}.{language}", location, checksum=None, is_local=False)


def content(file: Resource) -> bytes:
    split, _, language = file.location.rpartition("/")[2].partition(".")
    return "".join(
        f"{pair.english if language == 'en' else pair.german}\n" for pair in _splits()[split]
    ).encode()


@cache
def _splits() -> dict[str, list[Phrase]]:
    rng = random.Random(VERSION)
    seen = set()
    splits: dict[str, list[Phrase]] = {split: [] for split in SIZES}
    for split, size in SIZES.items():
        while len(splits[split]) < size:
            sentence = _sentence(rng)
            if sentence.german not in seen:
                seen.add(sentence.german)
                splits[split].append(sentence)
    return splits


def _sentence(rng: random.Random) -> Phrase:
    clause = _clause(rng)
    english = [clause.subject, clause.finite, clause.nonfinite, clause.object]
    kind = rng.choice(["plain", "fronted", "subordinate"])
    if kind == "plain":
        german = [clause.subject, clause.finite, clause.object, clause.nonfinite]
    elif kind == "fronted":
        english.insert(0, rng.choice(_ADVERBIALS))
        german = [english[0], clause.finite, clause.subject, clause.object, clause.nonfinite]
    else:
        english.insert(0, rng.choice(_MAIN_CLAUSES))
        german = [english[0], clause.subject, clause.object, clause.nonfinite, clause.finite]
    return Phrase(_written([part.english for part in english]), _written([part.german for part in german]))


def _clause(rng: random.Random) -> Clause:
    verb = rng.choice(_VERBS)
    plural = rng.random() < 0.3
    subject = _noun_phrase(rng, rng.choice(_BEINGS), "nominative", plural)
    objects = _BEINGS if verb.object_case == "dative" else _BEINGS + _THINGS
    object_ = _noun_phrase(rng, rng.choice(objects), verb.object_case, rng.random() < 0.3)
    infinitive = Phrase(verb.english, verb.infinitive)
    tense = rng.choice(["present", "modal", "perfect"])
    if tense == "modal":
        return Clause(subject, rng.choice(_MODALS)[plural], infinitive, object_)
    if tense == "perfect":
        return Clause(subject, _HAVE[plural], Phrase(verb.english_participle, verb.participle), object_)
    finite = infinitive if plural else Phrase(verb.english_third_person, verb.third_person)
    return Clause(subject, finite, Phrase("", ""), object_)


def _noun_phrase(rng: random.Random, noun: Noun, case: str, plural: bool) -> Phrase:
    definite = plural or rng.random() < 0.5
    article, ending = (_DEFINITE if definite else _INDEFINITE)[case]["plural" if plural else noun.gender]
    english, german = (noun.english_plural, noun.german_plural) if plural else (noun.english, noun.german)
    if plural and case == "dative" and not german.endswith("n"):
        german += "n"
    if rng.random() < 0.5:
        adjective = rng.choice(_ADJECTIVES)
        english, german = f"{adjective.english} {english}", f"{adjective.german}{ending} {german}"
    english_article = "the" if definite else "an" if english[0] in "aeiou" else "a"
    return Phrase(f"{english_article} {english}", f"{article} {german}")


def _written(parts: list[str]) -> str:
    text = " ".join(part for part in parts if part)
    return f"{text[0].upper()}{text[1:]}."
