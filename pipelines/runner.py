"""Running a recipe: use each stage's output if it is current, and make it if it is not."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from cluster.session import joins_a_cluster
from pipelines import results
from pipelines.context import Run
from pipelines.errors import UserError, explain
from pipelines.identity import identity, training_settings
from pipelines.provenance import source_digest
from pipelines.recipes import load_recipe
from pipelines.stages import choose_stages
from pipelines.stages.stage import Stage
from pipelines.store.files import Damaged
from pipelines.store.shelf import Output, discard
from pipelines.store.workdir import Workdir
from pipelines.survey import look_up, source_notice, survey
from pipelines.terminal import duration, terminal

log = logging.getLogger(__name__)

MOST_REPAIRS = 8  # one for each stage; more means that the storage keeps losing data


def prepare(
    recipe: str | Path, overrides: Sequence[str], workdir: str | Path, until: str | None, rerun: Sequence[str]
) -> tuple[Run, list[Stage]]:
    """Check what the user gave, before anything is written."""
    stages, again = choose_stages(until, rerun)
    return Run(load_recipe(recipe, overrides), Workdir.at(workdir), again), stages


def execute(run: Run, stages: list[Stage]) -> dict[str, Any]:
    """Returns the object that `run --json` prints."""
    model = identity(run)
    stale = [name for name, finding in survey(run, stages).items() if not finding.output]
    run.may_train = "train" in stale
    with ExitStack() as holds:
        if stale:
            holds.enter_context(run.workdir.hold(f"run-{model}").held("the same model's run"))
            with run.workdir.hold("gc").held("the workdir for `dragoman gc`"):
                pass  # any later gc sees our hold, and deletes nothing
        from pipelines.tracking.tracker import Tracker

        run.tracker = Tracker(run.store, run.recipe, model, training_settings(run.recipe))
        try:
            with run.cleanup:
                if joins_a_cluster() and set(stale) - {"average", "register"}:
                    run.start_ray()  # so that a faulty cluster is refused before any download
                made = _bring_up_to_date(run, stages)
        except KeyboardInterrupt:
            run.tracker.abandon("KILLED", "Stopped by a signal.")
            raise
        except BaseException as error:
            run.tracker.abandon("FAILED", explain(error) or repr(error))
            raise
        run.tracker.finish()
    if notice := source_notice(stages, run.outputs):
        log.warning("%s", notice)
    return results.of_run(run, made)


def _bring_up_to_date(run: Run, stages: list[Stage]) -> set[str]:
    """A damaged output is removed, and the stages are gone through again."""
    made: set[str] = set()
    shown: dict[str, str] = {}
    for _ in range(MOST_REPAIRS):
        run.outputs.clear()
        try:
            for stage in stages:
                finding = look_up(run, stage)
                if finding.damage:
                    raise finding.damage
                if finding.output is None:
                    log.debug("Making %s, since %s.", stage.name, finding.reason)
                    made.add(stage.name)
                output = run.outputs[stage.name] = finding.output or _make(run, stage)
                if shown.get(stage.name) != output.id:
                    shown[stage.name] = output.id
                    _announce(run, stage, output, ran=finding.output is None)
            return made
        except Damaged as damage:
            log.warning("%s. It is made again.", damage)
            run.tracker.fail_stage()
            discard(damage.folder)
    raise UserError(
        f"Files in {run.workdir} keep getting damaged. Check that storage, or use another workdir."
    )


def _make(run: Run, stage: Stage) -> Output:
    for name in stage.needs:
        needed = run.outputs[name]
        needed.verify(contents=bool(needed.folder.local))  # remote files are checked as they are copied
    with run.workdir.stage(stage.name).making(stage.key(run)) as output:
        manifest = output.manifest
        manifest.recipe, manifest.source, manifest.started = (
            run.recipe.name,
            source_digest(*stage.source),
            time.time(),
        )
        manifest.settings, manifest.inputs = stage.settings(run.recipe), stage.inputs(run)
        run.tracker.start_stage(stage.name, output)
        stage.make(run, output)
        manifest.seconds = round(time.time() - manifest.started, 3)
    run.rerun.discard(stage.name)
    return output


def _announce(run: Run, stage: Stage, output: Output, *, ran: bool) -> None:
    terminal.stage(stage.name, duration(output.manifest.seconds) if ran else "cached", stage.summary(output))
    if "training" in output.details:
        run.tracker.follow(output.details["training"])
    run.tracker.publish(stage.name, output, partial(stage.report, run, output), ran=ran)
