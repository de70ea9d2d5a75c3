"""A sweep's result: a row for each variant, with the mean and the spread over its seeds."""

import logging
from collections import defaultdict
from statistics import fmean, stdev
from typing import Any

from pipelines.console.terminal import duration
from pipelines.scoring import LABELS
from pipelines.scoring.signatures import distinctions
from pipelines.stages.train.outlook import TIMED_ON
from pipelines.sweeps.plan import Sweep
from pipelines.sweeps.running import Trial

log = logging.getLogger(__name__)

Row = dict[str, Any]

_BAR_CELLS = 12
_SHORT = {"perplexity": "PPL", "paper_bleu": "paper-style BLEU"}
_MEANS = ("perplexity", "parameters", "flops", "seconds", "paper_bleu")


def rows_of(sweep: Sweep, trials: list[Trial]) -> list[Row]:
    _warn_of_unequal_minutes(trials)
    rows = []
    for variant in sweep.variants:
        own = [trial for trial in trials if trial.variant is variant]
        runs = [_run(trial) for trial in own]
        row: Row = {"name": variant.name, "panel": "/".join(variant.parts[:-1]), "label": variant.parts[-1]}
        if done := _scored_alike(variant.name, runs):
            metric = done[0]["metric"]
            scores = [run[metric] for run in done]
            row |= {
                "metric": metric,
                "set": done[0]["set"],
                "signature": done[0]["signature"],
                metric: fmean(scores),
            }
            row |= {f"{metric}_spread": stdev(scores) if len(scores) > 1 else None}
            row |= {name: fmean(run[name] for run in done) for name in _MEANS if name in done[0]}
            row |= {"by_length": _mean_bands([run.pop("by_length") for run in done])}
        rows.append(
            row | {"seeds": len(done), "published": sweep.published.get(variant.name, {}), "runs": runs}
        )
    return rows


def _warn_of_unequal_minutes(trials: list[Trial]) -> None:
    """A run's share of the cluster depends on how many ran beside it, and a timing is kept."""
    variants: dict[str, str] = {}  # one for each kind of workers
    for trial in trials:
        plan = trial.run.outputs.get("plan") if trial.run and trial.state in ("ran", "cached") else None
        if plan and TIMED_ON in plan.details:
            variants.setdefault(plan.details[TIMED_ON], trial.variant.name)
    if len(variants) > 1:
        log.warning(
            "train.minutes bought unequal work, since the variants were timed on different workers: %s. "
            "To compare them, sweep in an empty workdir with cluster.cores set.",
            "; ".join(f"{name} on {workers}" for workers, name in variants.items()),
        )


def _scored_alike(name: str, runs: list[Row]) -> list[Row]:
    """Seeds that two versions of Dragoman have scored can differ in signature, and then have no mean."""
    done = [run for run in runs if "metric" in run]
    methods = distinctions([run["signature"] for run in done])
    if any(methods):
        log.warning(
            "The seeds of %s were not all scored alike. Only those with %s are counted, "
            "until `dragoman run --rerun evaluate` scores the others again.",
            name,
            methods[-1],
        )
    return [run for run, method in zip(done, methods, strict=True) if method == methods[-1]]


def _run(trial: Trial) -> Row:
    row: Row = {"seed": trial.seed, "state": trial.state, "error": trial.error}
    if trial.run is None or trial.state not in ("ran", "cached"):
        return row
    trained, evaluated = trial.run.outputs["train"], trial.run.outputs["evaluate"]
    metric, scores = trial.run.recipe.task.headline, evaluated.details["scores"][0]
    return row | {
        "seed": trial.run.recipe.train.seed,
        "mlflow_run_id": trial.mlflow_run_id,
        "metric": metric,
        "set": scores["set"],
        "signature": scores["signature"],
        **{name: scores[name] for name in (metric, "paper_bleu") if name in scores},
        "perplexity": trained.metrics["dev/perplexity"],
        "parameters": trained.metrics["parameters"],
        "flops": trained.metrics["flops"],
        "seconds": trained.manifest.seconds,
        "resumed_from_step": trained.metrics["resumed_from_step"],
        "by_length": [
            band for band in evaluated.details.get("by_length", []) if band["set"] == scores["set"]
        ],
    }


def _mean_bands(seeds: list[list[Row]]) -> list[Row]:
    scores = defaultdict(list)
    for band in (band for bands in seeds for band in bands):
        scores[band["words"]].append(band["score"])
    return [band | {"score": fmean(scores[band["words"]])} for band in seeds[0]]


def comparable_groups(rows: list[Row]) -> dict[str, list[Row]]:
    """The rows that have a score, by its signature, each group under a label that tells it from the rest."""
    scored = [row for row in rows if row["seeds"]]
    groups = defaultdict(list)
    for row, method in zip(scored, distinctions([row["signature"] for row in scored]), strict=True):
        groups[method].append(row)
    return {_label(group) + (f" ({method})" if method else ""): group for method, group in groups.items()}


def _label(rows: list[Row]) -> str:
    return " or ".join(dict.fromkeys(f"{LABELS[row['metric']]} on {row['set']}" for row in rows))


def cells_of(rows: list[Row]) -> list[dict[str, str]]:
    """As text, for the terminal and for MLflow's page. Each signature has its own column of scores."""
    groups, table = comparable_groups(rows), []
    labels = list(groups) or ["Score"]
    for row in rows:
        failed = sum(run["state"] == "failed" for run in row["runs"])
        cells = {"Variant": row["name"], "Seeds": f"{row['seeds']}{f', {failed} failed' if failed else ''}"}
        cells |= dict.fromkeys(["Dev PPL", *labels, "Plot", "Params", "FLOPs", "Time"], "")
        if row["seeds"]:
            label = next(label for label, group in groups.items() if row in group)
            best = max(each[each["metric"]] for each in groups[label]) or 1
            score, spread = row[row["metric"]], row[f"{row['metric']}_spread"]
            resumed = any(run.get("resumed_from_step") for run in row["runs"])
            cells |= {
                "Dev PPL": f"{row['perplexity']:.2f}",
                label: f"{score:.2f}{'' if spread is None else f' ± {spread:.2f}'}",
                "Plot": "█" * round(_BAR_CELLS * score / best),
                "Params": f"{row['parameters'] / 1e6:.2f}M",
                "FLOPs": f"{row['flops']:.1e}",
                "Time": duration(row["seconds"]) + (", resumed" if resumed else ""),
            }
        elif not failed:
            cells[labels[0]] = "not run"
        if any("paper_bleu" in each for each in rows):
            cells[LABELS["paper_bleu"]] = f"{row['paper_bleu']:.2f}" if "paper_bleu" in row else ""
        if any(each["published"] for each in rows):
            cells["Published"] = ", ".join(_figure(*item) for item in row["published"].items())
        table.append(cells)
    return table


def _figure(name: str, value: float) -> str:
    return f"{value / 1e6:g}M" if name == "parameters" else f"{(LABELS | _SHORT).get(name, name)} {value:g}"
