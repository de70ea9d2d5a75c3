"""From the name of a model to a local folder that holds it."""

import atexit
import shutil
import tempfile
from pathlib import Path

from pipelines.errors import UserError

MODEL_FOLDER = "model"  # inside the output of `register`


def model_folder(model: str, workdir: str) -> Path:
    """`model` is a folder, an s3:// folder or an MLflow URI. A download lasts as long as the process."""
    if model.startswith("models:/"):
        from pipelines.store.workdir import Workdir
        from pipelines.tracking.registry import locate
        from pipelines.tracking.store import Store

        return locate(Store(Workdir.at(workdir)), model, _temporary_folder())
    if "://" not in model:
        return Path(model).expanduser()

    from pipelines.store.place import Place

    remote, folder = Place.parse(model), _temporary_folder()
    if not (remote / "config.json").exists():
        raise UserError(f"{remote} is not a model. Give the folder that a run prints at its end.")
    for file in remote.children():
        file.copy_to(folder / file.name)
    return folder


def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="dragoman-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
