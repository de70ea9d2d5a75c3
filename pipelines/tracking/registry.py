"""MLflow's model registry: publishing a model folder, and finding one again."""

import logging
import re
import shutil
import tempfile
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import transformer
from pipelines.errors import UserError
from pipelines.models import MODEL_FOLDER, GivenModel
from pipelines.store.shelf import Output, load
from pipelines.tracking.store import Store
from transformer.folder import WEIGHTS_FILE

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel
    from mlflow.entities.model_registry import ModelVersion

    from pipelines.context import Run

log = logging.getLogger(__name__)

ALIAS = "champion"
OUTPUT = "dragoman.output"  # on a version: the output of `register` that it was published from
# Also on a version: a checksum of its weights, a digest of its dev set, and its headline score on that.
WEIGHTS, DEV_SET, DEV_SCORE = (f"dragoman.{name}" for name in ("weights", "dev_set", "dev_score"))
_REQUIREMENTS = ("mlflow", "torch", "numpy", "safetensors", "sentencepiece", "psutil")
_LOADER = Path(__file__).with_name("dragoman_model.py")


def holds(store: Store, name: str, output: Output) -> bool:
    version = _version(store, name, str(output.metrics["version"]))
    return version is not None and version.tags.get(OUTPUT) == output.id


def publish(run: "Run", folder: Path, output: Output) -> tuple[int, bool]:
    """Register `folder` with its scores. Returns its version number, and whether it became the champion."""
    with tempfile.TemporaryDirectory() as scratch, run.store.explaining():
        package = Path(scratch, "package")
        _package(folder, package)
        version = run.tracker.writer.now(lambda: _publish(run, package, output))
        with run.workdir.hold("champion").held("the choice of a champion"):
            objection = run.tracker.writer.now(lambda: _challenge(run, version))
    if objection:
        log.info("%s@%s is not moved: %s.", run.recipe.name, ALIAS, objection)
    return int(version.version), not objection


def origin(store: Store, model: GivenModel, key: str) -> dict[str, str]:
    """Tags for the model that a recipe's `key` named: its weights, and any version and run that it has."""
    weights = model.settings.sha256[WEIGHTS_FILE]  # verified against the file, and so plain hexadecimal
    with store.explaining():
        versions = store.client.search_model_versions(f"tags.`{WEIGHTS}` = '{weights}'")
    tags = {f"{key}.weights": weights}
    if first := min(versions, key=lambda version: version.creation_timestamp, default=None):
        tags |= {key: f"models:/{first.name}/{first.version}", f"{key}.run_id": str(first.run_id)}
    return tags


def locate(store: Store, uri: str, scratch: Path) -> Path:
    """The folder of `models:/NAME@ALIAS`, `/VERSION` or `/latest`. None of the model's code is run."""
    parsed = re.fullmatch(r"models:/(\w[\w.-]*)(@[\w-]+|/\d+|/latest)", uri)
    if not parsed:
        raise UserError(f"{uri} names no version. Write models:/NAME@{ALIAS} or models:/NAME/VERSION.")
    version = _version(store, parsed[1], parsed[2].removeprefix("/"))
    if version is None:
        known = (
            [model.name for model in store.client.search_registered_models(max_results=20)]
            if store.exists
            else []
        )
        listed = (
            f"Its models are: {', '.join(known)}." if known else "Check --workdir and MLFLOW_TRACKING_URI."
        )
        raise UserError(f"The MLflow store {store} has no {uri}. {listed}")
    # The workdir's own copy needs no download, and is still found after the workdir has moved.
    if store.file and (
        output := load(store.workdir.stage("register").folder / version.tags.get(OUTPUT, "none"))
    ):
        return Path(output.folder.uri, MODEL_FOLDER)

    from mlflow.artifacts import download_artifacts

    with store.explaining():
        address = store.client.get_model_version_download_uri(version.name, version.version)
        return Path(
            download_artifacts(
                f"{address}/data/{MODEL_FOLDER}", dst_path=str(scratch), tracking_uri=store.uri
            )
        )


def _version(store: Store, name: str, which: str) -> "ModelVersion | None":
    if not store.exists:
        return None
    client = store.client
    from mlflow.exceptions import MlflowException

    with store.explaining():
        try:
            if which == "latest":
                return max(
                    client.get_registered_model(name).latest_versions,
                    key=lambda v: int(v.version),
                    default=None,
                )
            if which.startswith("@"):
                return client.get_model_version_by_alias(name, which[1:])
            return client.get_model_version(name, which)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
    return None


def _package(folder: Path, package: Path) -> None:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    text = Schema([ColSpec("string")])
    mlflow.pyfunc.save_model(
        package,
        loader_module=_LOADER.stem,
        data_path=str(folder),
        code_paths=[str(_LOADER), str(Path(transformer.__file__).parent)],
        signature=ModelSignature(text, text),
        pip_requirements=[f"{name}=={installed_version(name).partition('+')[0]}" for name in _REQUIREMENTS],
    )
    for compiled in list(package.rglob("__pycache__")):
        shutil.rmtree(compiled)


def _publish(run: "Run", package: Path, output: Output) -> "ModelVersion":
    from mlflow.exceptions import MlflowException

    client, name = run.store.client, run.recipe.name
    try:
        client.create_registered_model(name, description=run.recipe.purpose)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    versions = list(client.search_model_versions(f"tags.`{OUTPUT}` = '{output.id}'"))
    if not versions:  # else this is a repeat, after a lost answer
        model = _log_model(run, package)
        tags = {OUTPUT: output.id} | {
            key: f"{value:.2f}" for key, value in run.outputs["evaluate"].metrics.items()
        }
        dev = run.outputs["evaluate"].details["dev"]
        tags |= {DEV_SET: dev["digest"], DEV_SCORE: repr(dev["score"])}
        tags |= {WEIGHTS: run.outputs["average"].files[WEIGHTS_FILE].sha256}
        versions = [
            client.create_model_version(
                name, model.artifact_location, run.tracker.run_id, tags, model_id=model.model_id
            )
        ]
    return client.get_model_version(name, versions[0].version)


def _challenge(run: "Run", version: "ModelVersion") -> str | None:
    """Move the alias to `version`, or say why not."""
    client, name = run.store.client, run.recipe.name
    holder = client.get_registered_model(name).aliases.get(ALIAS)
    if holder and str(holder) != str(version.version):
        champion = client.get_model_version(name, holder).tags
        if champion.get(DEV_SET) != version.tags[DEV_SET]:
            return f"version {holder} was scored on another dev set. To move it yourself, use MLflow's page"
        ours, theirs = float(version.tags[DEV_SCORE]), float(champion[DEV_SCORE])
        if not (ours < theirs if run.recipe.task.lower_is_better else ours > theirs):
            return f"on the dev set, version {holder} scores {theirs:.2f} and this one {ours:.2f}"
    client.set_registered_model_alias(name, ALIAS, version.version)
    return None


def _log_model(run: "Run", package: Path) -> "LoggedModel":
    from mlflow.entities import LoggedModelOutput

    client, tracker = run.store.client, run.tracker
    params: dict[str, Any] = {
        key: str(value) for key, value in run.recipe.settings("model", "decode").items()
    }
    # A logged model's name may hold no dot.
    model = client.create_logged_model(
        tracker.experiment_id, run.recipe.name.replace(".", "-"), tracker.run_id, params=params
    )
    client.log_model_artifacts(model.model_id, str(package))
    client.finalize_logged_model(model.model_id, "READY")
    client.log_outputs(
        tracker.run_id, [LoggedModelOutput(model.model_id, int(run.outputs["train"].metrics["steps"]))]
    )
    return model
