"""A sweep's plots: each seed's score, the score against its cost, and the scores by length."""

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from pipelines.scoring.by_length import plot_by_length
from pipelines.sweeps.table import Row, metric_label

_MOST_PANELS = 6


def draw_plots(rows: list[Row], folder: Path) -> None:
    if not (rows := [row for row in rows if row["seeds"]]):
        return
    _plot_scores(rows, folder / "scores.png")
    panels: dict[str, dict[str, list[Row]]] = defaultdict(dict)
    for row in rows:
        if row["by_length"]:
            panels[_plain(row["panel"])][_plain(row["label"])] = row["by_length"]
    if panels:
        plot_by_length(
            dict(list(panels.items())[:_MOST_PANELS]), metric_label(rows), folder / "by_length.png"
        )


def _plot_scores(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(12, min(1.5 + 0.3 * len(rows), 100)), layout="constrained")
    scores, perplexities, costs = figure.subplots(1, 3, sharey=True)
    for place, row in enumerate(rows):
        runs = [run for run in row["runs"] if "metric" in run]
        for axes, name in ((scores, row["metric"]), (perplexities, "perplexity")):
            axes.plot([run[name] for run in runs], [place] * len(runs), "o-", color="tab:blue")
        costs.barh(place, row["flops"], color="tab:grey")
    scores.set_yticks(range(len(rows)), [_plain(row["name"]) for row in rows])
    scores.invert_yaxis()
    scores.set_xlabel(f"{metric_label(rows)}, a dot for each seed")
    perplexities.set_xlabel("Dev perplexity per piece")
    costs.set_xlabel("Training FLOPs")
    for axes in (scores, perplexities):
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=100)


def _plain(text: str) -> str:
    """Matplotlib would typeset what lies between dollar signs."""
    return text.replace("$", r"\$")
