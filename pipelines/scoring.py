"""sacreBLEU's BLEU and chrF, on detokenised text and references exactly as read."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from sacrebleu.metrics import BLEU, CHRF

References = Sequence[Sequence[str]]  # one or more for each translation


class Scores(NamedTuple):
    bleu: float
    chrf: float
    signature: str
    chrf_signature: str


def score(translations: Sequence[str], references: References, language: str | None = None) -> Scores:
    bleu_metric, chrf_metric, streams = _bleu_metric(language), CHRF(), _streams(references)
    return Scores(
        bleu_metric.corpus_score(translations, streams).score,
        chrf_metric.corpus_score(translations, streams).score,
        str(bleu_metric.get_signature()),
        str(chrf_metric.get_signature()),
    )


def bleu(translations: Sequence[str], references: References, language: str | None = None) -> float:
    return _bleu_metric(language).corpus_score(translations, _streams(references)).score


def _bleu_metric(language: str | None) -> BLEU:
    """WMT's tokenisers for languages written without spaces. Neither needs a download."""
    code = (language or "").lower().replace("_", "-").partition("-")[0]
    return BLEU(tokenize={"zh": "zh", "ja": "char"}.get(code, "13a"), force=True)


def _streams(references: References) -> list:
    """sacreBLEU takes a stream for each translator, with None where one has no reference."""
    return list(zip_longest(*references))
