"""fetch: have every corpus file on this machine, and record its checksum."""

import json
import shutil
from typing import Any

from pipelines.context import Run
from pipelines.recipes import Recipe
from pipelines.stages.stage import Stage
from pipelines.store.shelf import Output
from pipelines.tracking.report import Report


class Fetch(Stage):
    name = "fetch"
    source = ("pipelines/stages/fetch.py",)

    def settings(self, recipe: Recipe) -> dict[str, Any]:
        return {"data.source": recipe.data.source, "data.target": recipe.data.target}

    def inputs(self, run: Run) -> dict[str, str]:
        return {file.label: file.fingerprint for file in run.corpus_files}

    def make(self, run: Run, output: Output) -> None:
        if self.name in run.rerun:
            for file in run.corpus_files:
                shutil.rmtree(run.workdir.download(file.fingerprint), ignore_errors=True)
        fetched = []
        for file in run.corpus_files:
            path = file.obtain(run.workdir)
            fetched.append(
                {"corpus": file.corpus, "file": file.label, "from": file.resource.shown}
                | {"bytes": path.stat().st_size, "sha256": file.sha256(path)}
            )
        with output.writing() as folder:
            (folder / "files.json").write_text(json.dumps(fetched, indent=1))
        output.details["sha256"] = {entry["file"]: entry["sha256"] for entry in fetched}
        output.metrics.update(files=len(fetched), bytes=sum(entry["bytes"] for entry in fetched))  # type: ignore[misc]

    def summary(self, output: Output) -> str:
        return f"{output.metrics['files']} file(s), {output.metrics['bytes'] / 1e6:,.1f} MB"

    def report(self, run: Run, output: Output) -> Report:
        return Report(tables={"files": json.loads(output.read("files.json"))})
