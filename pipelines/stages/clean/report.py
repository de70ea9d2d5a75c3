"""What cleaning did: counts for each corpus and rule, examples, drift and lengths."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pipelines.console.redact import redact
from pipelines.stages.clean.chunks import SIDES, as_read
from pipelines.stages.clean.drift import MARGIN, find_drift
from pipelines.stages.clean.rules import Rule
from pipelines.tracking.report import Table

log = logging.getLogger(__name__)

EXAMPLES = 5  # for each corpus and rule
EXAMPLE_CHARACTERS = 500
DRIFTS_SHOWN = 3  # for each corpus; the report has up to DRIFTS_KEPT
DRIFTS_KEPT = 100
# The share of a corpus that a rule may take without a warning. A duplicate is no loss, and many are usual.
_LARGE = dict.fromkeys(
    [Rule.empty, Rule.max_words, Rule.max_ratio, Rule.copies, Rule.language, Rule.overlap], 0.1
)
_LARGE[Rule.duplicates] = 0.5
_CURES = {Rule.overlap: "They share a side with a dev or test set. Use smaller sets, or sets of other text."}
_WORDS, _RATIOS = np.arange(302), np.linspace(-4, 4, 81)  # the edges of the plot's bins


class Drift(NamedTuple):
    pair: dict[str, Any]  # the first that is out of step
    is_at_start: bool  # of its chunk
    is_at_end: bool


class Share(NamedTuple):
    """One chunk's share of the report."""

    counts: np.ndarray  # by rule
    examples: list[dict[str, Any]]
    drifts: list[Drift]
    lengths: list[np.ndarray]  # for each panel of the plot, the histograms of all pairs and of the kept

    @classmethod
    def of(cls, facts: np.ndarray, verdicts: np.ndarray, text: pa.Table) -> "Share":
        examples = [
            {"rule": rule.name, **_shown(pair)}
            for rule in list(Rule)[1:]
            for pair in as_read(text, np.flatnonzero(verdicts == rule)[:EXAMPLES])
        ]
        drifts = [
            Drift(_shown(*as_read(text, np.array([start]))), start < MARGIN, end > len(facts) - MARGIN)
            for start, end in find_drift(*facts["widths"].astype(np.int64).T)[:DRIFTS_KEPT]
        ]
        source, target = np.log2(facts["widths"].T + 1)
        panels = [(facts["words"][:, 0], _WORDS), (facts["words"][:, 1], _WORDS), (target - source, _RATIOS)]
        kept = verdicts == Rule.kept
        lengths = [
            np.array(
                [np.histogram(part.clip(edges[0], edges[-1]), edges)[0] for part in (values, values[kept])]
            )
            for values, edges in panels
        ]
        return cls(np.bincount(verdicts, minlength=len(Rule)), examples, drifts, lengths)


def counts(shares: Sequence[Share]) -> dict[str, int]:
    by_rule = np.sum([share.counts for share in shares], axis=0).tolist()
    dropped = {f"dropped/{rule.name}": by_rule[rule] for rule in Rule if rule is not Rule.kept}
    return {"pairs_read": sum(by_rule), "pairs_kept": by_rule[Rule.kept], **dropped}


def tables(corpora: Mapping[str, Sequence[Share]], *, parallel: bool) -> dict[str, Table]:
    return {
        "counts": [{"corpus": name, **counts(shares)} for name, shares in corpora.items()],
        "examples": [
            {"corpus": name, **example}
            for name, shares in corpora.items()
            for rule in Rule
            for example in [each for share in shares for each in share.examples if each["rule"] == rule.name][
                :EXAMPLES
            ]
        ],
        "drift": [drift for name, shares in corpora.items() if parallel for drift in _drifts(name, shares)],
    }


def large_losses(counted: Table) -> list[str]:
    return [
        f"The rule {rule.name} drops {count:,} of the {row['pairs_read']:,} pairs of {row['corpus']} "
        f"({count / row['pairs_read']:.0%}). "
        + _CURES.get(rule, f"If they are good, set clean.{rule.name}=off.")
        for row in counted
        for rule, share in _LARGE.items()
        if (count := row[f"dropped/{rule.name}"]) > share * row["pairs_read"]
    ]


def _drifts(corpus: str, shares: Sequence[Share]) -> Table:
    drifts: Table = []
    drifting = None  # the file that the chunk before ended out of step in
    for share in shares:
        drifts += [
            each.pair for each in share.drifts if not (each.is_at_start and each.pair["file"] == drifting)
        ]
        drifting = share.drifts[-1].pair["file"] if share.drifts and share.drifts[-1].is_at_end else None
    for drift in drifts[:DRIFTS_SHOWN]:
        log.warning(
            "The sides of %s seem to fall out of step near line %d of %s. Look for a lost or split line.",
            *(corpus, drift["line"], drift["file"]),
        )
    return [{"corpus": corpus, **drift} for drift in drifts[:DRIFTS_KEPT]]


def _shown(pair: dict[str, Any]) -> dict[str, Any]:
    texts = {side: pair[side][:EXAMPLE_CHARACTERS] for side in SIDES}
    return {"file": redact(pair["file"]), "line": pair["line"], **texts}


def plot_lengths(shares: Sequence[Share], languages: tuple[str, str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.4), layout="constrained")
    titles = [*(f"Words in {language}" for language in languages), "log2 of target length / source length"]
    lengths = [np.sum(panel, axis=0) for panel in zip(*(share.lengths for share in shares), strict=True)]
    most_words = max(np.flatnonzero(read)[-1] for read, _ in lengths[:2])
    for axes, title, (read, kept), edges in zip(
        figure.subplots(1, 3), titles, lengths, (_WORDS, _WORDS, _RATIOS), strict=True
    ):
        axes.stairs(read, edges, fill=True, color="tab:orange", label="dropped")
        axes.stairs(kept, edges, fill=True, color="tab:blue", label="kept")
        axes.set(
            xlabel=title, ylabel="Pairs", yscale="log", xlim=(0, most_words + 1) if edges is _WORDS else None
        )
    figure.axes[0].legend()
    figure.savefig(path, dpi=100)
