"""Scores of different signatures share no column and no mean."""

from types import SimpleNamespace

from pipelines.recipes import load_recipe
from pipelines.sweeps.table import cells_of, rows_of

TRAINED = SimpleNamespace(
    metrics={"dev/perplexity": 5.0, "parameters": 1e6, "flops": 1e9, "resumed_from_step": 0},
    manifest=SimpleNamespace(seconds=1.0),
)


def table_of(timed_on=(), **variants):
    """Each variant is a list with a tokeniser and a score for each seed."""
    recipe, trials = load_recipe("demo"), []
    sweep = SimpleNamespace(
        variants=[SimpleNamespace(name=name, parts=[name]) for name in variants], published={}
    )
    for variant in sweep.variants:
        for seed, (tokeniser, bleu) in enumerate(variants[variant.name]):
            scores = {"set": "dev", "bleu": bleu, "signature": f"nrefs:1|tok:{tokeniser}|version:2.{seed}"}
            outputs = {"train": TRAINED, "evaluate": SimpleNamespace(details={"scores": [scores]})}
            if variant.name in timed_on:
                outputs["plan"] = SimpleNamespace(details={"timed_on": timed_on[variant.name]})
            run = SimpleNamespace(recipe=recipe, outputs=outputs)
            trials.append(
                SimpleNamespace(
                    variant=variant, seed=seed, state="ran", error=None, run=run, mlflow_run_id=""
                )
            )
    return cells_of(rows_of(sweep, trials))


def test_one_signature_has_one_column():
    table = table_of(a=[("13a", 10.0), ("13a", 12.0)], b=[("13a", 22.0)], c=[])
    assert [row["BLEU on dev"] for row in table] == ["11.00 ± 1.41", "22.00", "not run"]


def test_each_signature_has_its_own_column_and_scale():
    words, characters = table_of(a=[("13a", 10.0)], b=[("13a", 0.0), ("char", 60.0)])
    assert (words["BLEU on dev (tok:13a)"], words["BLEU on dev (tok:char)"]) == ("10.00", "")
    assert (characters["BLEU on dev (tok:char)"], characters["Seeds"]) == ("60.00", "1")
    assert words["Plot"] == characters["Plot"]


def test_minutes_on_unequal_workers_are_not_compared_in_silence(caplog):
    scores = {"a": [("13a", 1.0)], "b": [("13a", 2.0)]}
    table_of({"a": "2 cores", "b": "2 cores"}, **scores)
    assert not caplog.text
    table_of({"a": "2 cores", "b": "1 core"}, **scores)
    assert "a on 2 cores; b on 1 core" in caplog.text
