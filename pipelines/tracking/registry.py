"""MLflow's model registry: publishing a model folder, and finding one again."""

import re
import shutil
import tempfile
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import transformer
from pipelines.errors import UserError
from pipelines.models import MODEL_FOLDER
from pipelines.store.shelf import Output, load
from pipelines.tracking.store import Store

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel
    from mlflow.entities.model_registry import ModelVersion

    from pipelines.context import Run

ALIAS = "champion"
OUTPUT = "dragoman.output"  # on a version: the output of `register` that it was published from
_REQUIREMENTS = ("mlflow", "torch", "numpy", "safetensors", "sentencepiece", "psutil")
_LOADER = Path(__file__).with_name("dragoman_model.py")


def holds(store: Store, name: str, output: Output) -> bool:
    version = _version(store, name, str(output.metrics["version"]))
    return version is not None and version.tags.get(OUTPUT) == output.id


def publish(run: "Run", folder: Path, output: Output) -> int:
    """Register `folder` with its scores, move the alias to it, and return its version number."""
    with tempfile.TemporaryDirectory() as scratch, run.store.explaining():
        package = Path(scratch, "package")
        _package(folder, package)
        return run.tracker.writer.now(lambda: _publish(run, package, output))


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


def _publish(run: "Run", package: Path, output: Output) -> int:
    from mlflow.exceptions import MlflowException

    client, name = run.store.client, run.recipe.name
    try:
        client.create_registered_model(
            name, description="Translates {} to {}.".format(*run.recipe.data.languages)
        )
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    versions = list(client.search_model_versions(f"tags.`{OUTPUT}` = '{output.id}'"))
    if not versions:  # else this is a repeat, after a lost answer
        model = _log_model(run, package)
        tags = {OUTPUT: output.id} | {
            key: f"{value:.2f}" for key, value in run.outputs["evaluate"].metrics.items()
        }
        versions = [
            client.create_model_version(
                name, model.artifact_location, run.tracker.run_id, tags, model_id=model.model_id
            )
        ]
    client.set_registered_model_alias(name, ALIAS, versions[0].version)
    return int(versions[0].version)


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
