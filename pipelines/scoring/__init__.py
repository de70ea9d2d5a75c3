"""Scores of translations and of trees, each with a signature that says how it was computed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "paper_bleu": "paper-style BLEU (not sacreBLEU)",
    "lowercased_bleu": "lowercased tokenised BLEU (not sacreBLEU)",
    "f1": "bracket F1",
    "bits_per_byte": "bits per byte",
    "word_perplexity": "perplexity per word",
}


def labelled(metrics: Mapping[str, Any], prefix: str = "", digits: int = 2) -> list[str]:
    return [
        f"{text} {metrics[prefix + name]:.{digits}f}"
        for name, text in LABELS.items()
        if prefix + name in metrics
    ]


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float]
    signatures: dict[str, str]  # of the metrics that LABELS names, the headline first

    def __or__(self, other: "Scores") -> "Scores":
        return Scores(self.metrics | other.metrics, self.signatures | other.signatures)

    def as_json(self) -> dict[str, Any]:
        headline, *others = self.signatures.items()
        return (
            self.metrics | {"signature": headline[1]} | {f"{name}_signature": text for name, text in others}
        )

    def __str__(self) -> str:
        signed = [
            f"{LABELS[name]} {self.metrics[name]:.2f}  {text}" for name, text in self.signatures.items()
        ]
        plain = [f"{name} {round(value, 2)}" for name, value in self.metrics.items() if name not in LABELS]
        return "\n".join(signed + plain)
