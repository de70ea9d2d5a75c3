"""The models at work in this process, on the lines of all requests together."""

import asyncio
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import torch

from pipelines.serving.jobs import MOST_LARGE_REQUESTS, MOST_REQUESTS, Job, Line
from pipelines.serving.offer import Route
from pipelines.serving.sharing import Sharing, Step
from transformer.backends.devices import find_device
from transformer.backends.frozen import is_int8
from transformer.config import DecodeConfig, DecodePrecision, Request, device_for
from transformer.decoding.beam_search import Hypothesis
from transformer.decoding.running_search import RunningSearch
from transformer.text.glossary import Glossary
from transformer.text.markup import MARKUP
from transformer.text.sentences import sentence_spans
from transformer.text.words import has_letters
from transformer.translator import Translator

# Hypotheses in a step on a CPU. More are hardly faster, and every request waits for the longer steps.
_ROWS, _ROWS_OF_A_REQUEST = 256, 64
_MOST_SEARCHES = 4  # of one model: more would queue for Python's global lock
_LINES, _LINES_OF_A_REQUEST = 1024, 256  # in a batch on a GPU
# Alternatives and second searches are a job's own, and may take hundreds of megabytes, so few jobs of more
# characters than this are begun at once. Large requests cannot take all of those places.
_HEAVY_CHARACTERS, _MOST_HEAVY_JOBS = 1_000, MOST_LARGE_REQUESTS + 4


@dataclass(frozen=True)
class Decoding:
    device: str = "auto"
    precision: DecodePrecision = "auto"
    beam: int | None = None
    glossary: Glossary | None = None


class _RunningTranslator(Translator):
    """Its ordinary searches, from any number of threads, join searches that are under way."""

    def start(self, beam: int | None) -> None:
        """`translate` must then be called with this beam. int8's loops use one core, so each has a search."""
        config = replace(self._decode, beam=beam or self._decode.beam)
        room, share = (max(rows // config.beam, 1) for rows in (_ROWS, _ROWS_OF_A_REQUEST))
        count = min(torch.get_num_threads(), _MOST_SEARCHES) if is_int8(self._models[0]) else 1

        def new_search() -> Step[list[int], Hypothesis]:
            if count > 1:
                torch.set_num_threads(1)
            return RunningSearch(self._models, config).step

        self._searches = [Sharing(new_search, room, share) for _ in range(count)]

    def stop(self) -> None:
        """The searches that are a thread's own end too, at their next step."""

        def cancel(states: torch.Tensor) -> NoReturn:
            raise CancelledError

        for search in self._searches:
            search.close()
        for model in self._models:
            model.logits = cancel  # type: ignore[method-assign]

    def _best(self, sources: list[list[int]], decode: DecodeConfig) -> list[Hypothesis]:
        count, idlest_first = len(self._searches), sorted(self._searches, key=lambda search: search.load)
        hands = [search.submit(sources[first::count]) for first, search in enumerate(idlest_first)]
        return [hands[row % count].result()[row // count] for row in range(len(sources))]


class Engine(ABC):
    replicas = 1

    def __init__(self, translators: Sequence[Translator], decoding: Decoding) -> None:
        self._translators, self._decoding = translators, decoding

    @abstractmethod
    async def translate(self, job: Job) -> list[list[str]]: ...

    async def is_healthy(self) -> bool:
        return True

    @abstractmethod
    def close(self) -> None: ...

    def _translated(self, job: Job) -> list[list[str]]:
        translator, beam = self._translators[job.route.model], self._decoding.beam
        texts = [line.text for line in job.lines]
        best = translator.translate(
            texts,
            beam=beam,
            source=job.route.source,
            target=job.route.target,
            glossary=self._decoding.glossary,
        )
        found = [[text] for text in best]
        for count in {line.alternatives for line in job.lines} - {0}:
            rows = [
                row
                for row, line in enumerate(job.lines)
                if line.alternatives == count and self._is_plain_sentence(line.text, job.route.source)
            ]
            request = Request(count + 1, beam)
            lists = translator.alternatives([texts[row] for row in rows], request, target=job.route.target)
            for row, scored in zip(rows, lists, strict=True):
                found[row] = list(dict.fromkeys([best[row], *(each.text for each in scored)]))[: count + 1]
        return found

    def _is_plain_sentence(self, text: str, language: str) -> bool:
        """Alternatives are the model's unaided, and of any other text could lose a part."""
        glossary = self._decoding.glossary
        is_marked = MARKUP.search(text) or (glossary and glossary.terms_in(text))
        return has_letters(text) and not is_marked and len(sentence_spans(text, language)) == 1


class RunningEngine(Engine):
    """For a CPU. A request has a thread, and its sentences join a search that is under way."""

    def __init__(self, folders: Sequence[Path], decoding: Decoding) -> None:
        self._running = [_RunningTranslator.load(folder, "cpu", decoding.precision) for folder in folders]
        super().__init__(self._running, decoding)
        for translator in self._running:
            translator.start(decoding.beam)
        self._light, self._heavy = map(ThreadPoolExecutor, (MOST_REQUESTS, _MOST_HEAVY_JOBS))

    async def translate(self, job: Job) -> list[list[str]]:
        characters = sum(len(line.text) * (1 + line.alternatives) for line in job.lines)
        threads = self._heavy if characters > _HEAVY_CHARACTERS else self._light
        return await asyncio.wrap_future(threads.submit(self._translated, job))

    def close(self) -> None:
        for translator in self._running:
            translator.stop()
        for threads in self._heavy, self._light:
            threads.shutdown(cancel_futures=True)


class BatchingEngine(Engine):
    """For a GPU, whose steps are graphs of fixed shapes. One thread translates all the lines that wait."""

    def __init__(self, folders: Sequence[Path], decoding: Decoding) -> None:
        super().__init__([Translator.load(x, decoding.device, decoding.precision) for x in folders], decoding)
        self._sharing: Sharing[tuple[Route, Line], list[str]] = Sharing(
            lambda: self._step, _LINES, _LINES_OF_A_REQUEST
        )

    async def translate(self, job: Job) -> list[list[str]]:
        return await asyncio.wrap_future(self._sharing.submit([(job.route, line) for line in job.lines]))

    def close(self) -> None:
        self._sharing.close()

    def _step(self, joining: Sequence[tuple[Any, tuple[Route, Line]]]) -> list[tuple[Any, list[str]]]:
        by_route: dict[Route, dict[Any, Line]] = defaultdict(dict)
        for ticket, (route, line) in joining:
            by_route[route][ticket] = line
        return [
            each
            for route, lines in by_route.items()
            for each in zip(lines, self._translated(Job(route, list(lines.values()))), strict=True)
        ]


def engine_for(folders: Sequence[Path], decoding: Decoding) -> Engine:
    on_cpu = find_device(device_for(decoding.precision, decoding.device)).type == "cpu"
    return (RunningEngine if on_cpu else BatchingEngine)(folders, decoding)
