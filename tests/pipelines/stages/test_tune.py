"""`decode.alpha: auto`."""

from pathlib import Path

import pytest
import sacrebleu

from pipelines import UserError
from pipelines.engine.results import of_status
from pipelines.engine.run import Run
from pipelines.recipes import load_recipe
from pipelines.stages.tune import ALPHAS
from tests.project import stages_in, synthetic_lines
from transformer import Translator
from transformer.config import DecodeConfig, Request
from transformer.folder import read_settings

KEYS = "decode.alpha=auto", "evaluate.pictures=0"


def status(project, *overrides):
    return of_status(Run.load(project.folder / "tiny.yaml", overrides, project.workdir))["stages"]


def test_the_penalty_that_is_best_on_dev_ships_and_nothing_trains_again(copy, shared_ray):
    assert status(copy, KEYS[0])["evaluate"]["reason"] == "it depends on tune, which is stale"
    result = copy.run_here(*KEYS)
    assert stages_in("ran", result["stages"]) == ["tune", "evaluate", "register"]

    tuned, model = result["stages"]["tune"], Translator.load(result["model"])
    sources, references = (synthetic_lines("dev", language)[:40] for language in ("en", "de"))
    scores = {}
    for alpha in ALPHAS:
        found = model.searching(DecodeConfig(2, alpha, 10)).alternatives(sources, Request())
        scores[alpha] = sacrebleu.corpus_bleu([best.text for [best] in found], [references]).score
        assert tuned["metrics"][f"bleu/alpha_{alpha}"] == pytest.approx(scores[alpha], abs=0.01)
    best = tuned["chosen"]["decode.alpha"]
    assert scores[best] == max(scores.values()) > min(scores.values())
    assert read_settings(Path(result["model"])).decode.alpha == best
    assert copy.mlflow().get_run(result["mlflow_run_id"]).data.tags["chosen.decode.alpha"] == str(best)

    assert stages_in("stale", status(copy, *KEYS)) == []
    assert stages_in("stale", status(copy, *KEYS, f"decode.alpha={best}")) == []
    assert status(copy, *KEYS, "decode.beam=3")["tune"]["reason"] == "decode.beam changed from 2 to 3"


def test_it_suits_a_fine_tuned_model_but_no_other_task():
    assert load_recipe("finetune", [KEYS[0], "train.init_from=parent"], runnable=False).open_keys
    with pytest.raises(UserError, match=r"decode\.alpha to `auto`, which is for translation"):
        load_recipe("craft-parsing", [KEYS[0]])
