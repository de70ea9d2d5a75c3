"""Plain text in, plain text out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from transformer.config import DecodeConfig, DecodePrecision, Request, Sampling
from transformer.decoding.beam_search import Hypothesis, length_limits, length_penalty
from transformer.decoding.faithful import Faithful
from transformer.decoding.forced import forced_log_probs
from transformer.decoding.run_ons import without_run_ons
from transformer.decoding.sampling import Sampler
from transformer.decoding.search_batches import search_all
from transformer.errors import ModelError
from transformer.folder import check_ensemble
from transformer.text.doubts import DOUBTS
from transformer.text.glossary import Glossary
from transformer.text.markup import HOLE
from transformer.text.normalising import normalise
from transformer.text.passage import Passage
from transformer.text.phrases import WordEdges
from transformer.text.segments import segments
from transformer.text.spelling import Spelling
from transformer.text.target_tags import toward
from transformer.text.vocabulary import Vocabulary
from transformer.text.words import one_line
from transformer.trained import Trained, valid_lines

logger = logging.getLogger(__name__)

MOST_FORCED_PIECES = 4_096


class Scored(NamedTuple):
    text: str
    score: float  # what search ranks by: the log-probability over the length penalty
    log_probability: float  # natural
    tokens: int  # pieces and EOS


class Checked(NamedTuple):
    text: str
    doubts: tuple[str, ...]  # of `DOUBTS`


class Translator(Trained):
    """Translates lines of text: `Translator.load(folder).translate(lines)`."""

    task = "translation"
    _has_warned = False

    @classmethod
    def load_ensemble(
        cls, folders: Sequence[Path], device: str = "auto", precision: DecodePrecision = "auto"
    ) -> Self:
        """The first model's decode settings hold for all."""
        check_ensemble(folders)
        first, *others = (cls.load(folder, device, precision) for folder in folders)
        first._models += [other._models[0] for other in others]
        return first

    @property
    def targets(self) -> list[str]:
        """The languages that it translates to."""
        return list(dict.fromkeys(target for _, target in self._directions))

    def translate(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        source: str | None = None,
        target: str | None = None,
        split: bool = True,
        glossary: Glossary | None = None,
    ) -> list[str]:
        """One line for each line, blank only if the input is blank.

        Each sentence is translated alone, unless `split` is off. Placeholders and tags are kept, and terms
        get their translations from `glossary`. What has no letters, or draws nothing from the model, is
        copied. `target` is one of `targets`, and is needed if there are several. `source` is the language
        whose rules find the sentences, and by default the model's first for that target.
        """
        found = self.checked(lines, beam=beam, source=source, target=target, split=split, glossary=glossary)
        return [each.text for each in found]

    def checked(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        source: str | None = None,
        target: str | None = None,
        split: bool = True,
        glossary: Glossary | None = None,
    ) -> list[Checked]:
        """What `translate` gives, with the doubts about each line."""
        found = self.reviewed(
            lines, Request(beam=beam), source=source, target=target, split=split, glossary=glossary
        )
        return [Checked(scored.text, doubts) for scored, doubts in found]

    def reviewed(
        self,
        lines: Iterable[str],
        request: Request,
        first_line: int = 0,
        target: str | None = None,
        *,
        source: str | None = None,
        split: bool = True,
        glossary: Glossary | None = None,
    ) -> list[tuple[Scored, tuple[str, ...]]]:
        """What `checked` gives, with its score. It may be a sample, but `request` must be for just one."""
        texts, vocabulary = valid_lines(lines), self._vocabulary_for(target)
        source = source or next((read for read, to in self._directions if target in (None, to)), "en")
        passages = [Passage(text, vocabulary, source, split=split) for text in texts]
        sentences = [each for passage in passages for each in passage.to_translate]
        lost = [word for passage in passages for word in passage.lost_words]
        self._warn_once_of_lost_characters([each.text.replace(HOLE, "") for each in sentences] + lost)
        counts = [len(passage.to_translate) for passage in passages]

        def search(sources: list[list[int]]) -> list[Hypothesis]:
            if request.sampling:
                return [drawn for [drawn] in self._search(sources, counts, request, first_line)]
            return self._best(sources, self._config(request))

        faithful = Faithful(
            self._models, vocabulary, self._normalisation, self._config(request), lambda: self._edges
        )
        drafts = faithful.translate(sentences, glossary, search)
        if split and not request.sampling:
            drafts = without_run_ons(
                passages, drafts, lambda more: faithful.translate(more, glossary, search)
            )
        waiting, found = iter(drafts), []
        for passage in passages:
            own = list(islice(waiting, len(passage.to_translate)))
            doubts = {doubt for draft in own for doubt in draft.doubts}
            scored = self._summed(passage.translation(), [draft.hypothesis for draft in own])
            found.append((scored, tuple(doubt for doubt in DOUBTS if doubt in doubts)))
        return found

    def alternatives(
        self, lines: Iterable[str], request: Request, first_line: int = 0, target: str | None = None
    ) -> list[list[Scored]]:
        """Scored translations of each line: the best ones in order, or else samples.

        They are the model's unaided: only a very long line is split, and nothing is protected.
        A line's samples depend on its number, counted on from `first_line`, and not on the other lines.
        """
        texts, vocabulary = valid_lines(lines), self._vocabulary_for(target)
        self._warn_once_of_lost_characters(texts)
        parts = [segments(normalise(text, **self._normalisation), vocabulary) for text in texts]
        sources = [ids for line in parts for ids in line]
        found = iter(self._search(sources, [len(line) for line in parts], request, first_line))
        return [
            [
                self._joined(rank, text)
                for rank in list(zip(*[next(found) for _ in line], strict=False)) or [()]
            ]
            for text, line in zip(texts, parts, strict=True)
        ]

    def rescore(self, sources: Iterable[str], targets: Iterable[str]) -> list[Scored]:
        """How likely the model finds each target, in the terms in which search scores its own."""
        texts = valid_lines(sources), valid_lines(targets)
        read, written = ([normalise(x, **self._normalisation) for x in side] for side in texts)
        sides = self._vocabulary_for(None).encode(read), self._vocabulary.encode_targets(written)
        for source, *ids in zip(texts[0], *sides, strict=True):
            if max(map(len, ids)) > MOST_FORCED_PIECES:
                raise ModelError(
                    f"The pair that begins {source[:40]!r} has a side of over {MOST_FORCED_PIECES:,} pieces. "
                    "Split it into sentences."
                )
        given = len(self._vocabulary.special.opening)
        return [
            self._scored(text, float(log_probs[given:].sum()), len(log_probs) - given)
            for text, log_probs in zip(texts[1], forced_log_probs(self._models, *sides), strict=True)
        ]

    def _vocabulary_for(self, target: str | None) -> Vocabulary:
        found = [each for each in self.targets if target in (None, each)]
        if len(found) > 1 or (target is not None and not found):
            problem = "" if target is None else f", and not to {target!r}"
            raise ModelError(
                f"The model translates to {', '.join(self.targets)}{problem}. Give one of those as `target`."
            )
        return self._by_target[found[0]] if found else toward(self._vocabulary, None)

    @cached_property
    def _by_target(self) -> dict[str, Vocabulary]:
        return {target: toward(self._vocabulary, target) for target in self.targets}

    def _warn_once_of_lost_characters(self, texts: list[str]) -> None:
        if not self._has_warned and (spelling := Spelling.of(texts, self._vocabulary)).is_poor:
            self._has_warned = True
            logger.warning("The model %s. Is this its source language?", spelling.complaint("the input"))

    @cached_property
    def _edges(self) -> WordEdges:
        return WordEdges.of(self._vocabulary)

    def _config(self, request: Request) -> DecodeConfig:
        return self._decode if request.beam is None else replace(self._decode, beam=request.beam)

    def _best(self, sources: list[list[int]], decode: DecodeConfig) -> list[Hypothesis]:
        """The ordinary search of `translate`, apart so that a server may merge those of its threads."""
        return [best for [best] in search_all(self._models, sources, decode)]

    def _search(
        self, sources: list[list[int]], per_line: list[int], request: Request, first_line: int
    ) -> list[list[Hypothesis]]:
        count, decode = request.count, self._config(request)
        if sampling := request.sampling:
            places = [(n, part) for n, parts in enumerate(per_line, first_line) for part in range(parts)]
            return self._sample(sources, places, count, replace(decode, beam=1), sampling)
        return search_all(self._models, sources, replace(decode, beam=max(decode.beam, count)), count)

    def _sample(
        self,
        sources: list[list[int]],
        places: list[tuple[int, int]],
        count: int,
        decode: DecodeConfig,
        sampling: Sampling,
    ) -> list[list[Hypothesis]]:
        copies = [source for source in sources for _ in range(count)]

        def sampler(rows: list[int]) -> Sampler:
            streams = [(*places[row // count], row % count) for row in rows]
            return Sampler(
                sampling,
                length_limits([copies[row] for row in rows], decode),
                streams,
                self._vocabulary.special,
                self._device,
            )

        drawn = [found[0] for found in search_all(self._models, copies, decode, guide_for=sampler)]
        return [drawn[first : first + count] for first in range(0, len(drawn), count)]

    def _joined(self, parts: Sequence[Hypothesis], source: str) -> Scored:
        text = " ".join(part.strip() for part in self._vocabulary.decode([part.pieces for part in parts]))
        return self._summed(one_line(text) or one_line(source), parts)

    def _summed(self, text: str, parts: Sequence[Hypothesis]) -> Scored:
        lengths = [len(part.pieces) + 1 for part in parts]
        log_probability = sum(
            part.score * length_penalty(float(length), self._decode.alpha)
            for part, length in zip(parts, lengths, strict=True)
        )
        return self._scored(text, float(log_probability), sum(lengths))

    def _scored(self, text: str, log_probability: float, tokens: int) -> Scored:
        score = log_probability / length_penalty(float(tokens), self._decode.alpha)
        return Scored(text, score, log_probability, tokens)
