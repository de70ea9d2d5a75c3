"""Which stages are current, and why the others are not. Looking changes nothing."""

from dataclasses import dataclass

from pipelines.engine.run import Run
from pipelines.recipes.choices import ALPHA, OF_TRAINING
from pipelines.stages import CHOOSERS, STAGES
from pipelines.stages.changes import changed_inputs, changed_settings, in_brief
from pipelines.stages.plan.stage import Plan
from pipelines.stages.stage import Stage
from pipelines.store.files import Damaged
from pipelines.store.shelf import Output

# Up to this size, a look-up checks an output's checksums. Larger ones are checked when a stage reads them.
CHECKED_AT_SIGHT_BYTES = 256 << 20


@dataclass(frozen=True)
class Finding:
    output: Output | None = None
    reason: str = ""  # why there is no output to use
    damage: Damaged | None = None


def survey(run: Run) -> dict[str, Finding]:
    """Also sets `run.outputs` to those that are current."""
    run.outputs.clear()
    findings = {}
    for kind in run.stages:
        findings[kind.name] = finding = look_up(run, kind)
        if finding.output:
            run.outputs[kind.name] = finding.output
    return findings


def look_up(run: Run, kind: type[Stage]) -> Finding:
    if kind.name in run.rerun:
        return Finding(reason="--rerun asks for it")
    if waiting := run.lacks(kind):
        changed = "" if _awaits_choices(run, kind) else _difference(run, kind, None)
        return Finding(reason=changed or f"it depends on {waiting[-1]}, which is stale")
    if run.lacks_models(kind):
        return Finding(reason="it needs a model from MLflow, which cannot be asked")
    stage, objections = run.stage(kind), []
    for output in run.workdir.stage(kind.name).generations(stage.key()):
        if objection := stage.objection(output):
            objections.append(objection)
            continue
        size = sum(stored.size for stored in output.files.values())
        try:
            output.verify(contents=bool(output.folder.local) and size <= CHECKED_AT_SIGHT_BYTES)
        except Damaged as damage:
            return Finding(reason=str(damage), damage=damage)
        return Finding(output)
    if objections:
        return Finding(reason=objections[0])
    return Finding(reason=_difference(run, kind, stage.inputs()) or "its output was made in another format")


def revision_notice(run: Run) -> str | None:
    """An upgrade must not discard days of training, so changed rules rerun nothing. The user is told."""
    names = [
        name for name, output in run.outputs.items() if output.manifest.revision != STAGES[name].revision
    ]
    if not names:
        return None
    is_newer = all(run.outputs[name].manifest.revision < STAGES[name].revision for name in names)
    age = "newer" if is_newer else "other"
    return (
        f"This version of Dragoman has {age} rules than those that made the output of {', '.join(names)}. "
        f"That output is still used. To apply them, add {' '.join(f'--rerun {name}' for name in names)}. "
        "If the result differs, what follows is made again, training included."
    )


def _awaits_choices(run: Run, kind: type[Stage]) -> bool:
    """Whether `plan` or `tune` has yet to give some of its settings, so that they cannot be compared."""
    unknown = run.recipe.open_keys.intersection((*OF_TRAINING, ALPHA), kind.settings(run.recipe))
    return Plan.name in run.lacks(kind) or (kind not in CHOOSERS and bool(unknown))


def _difference(run: Run, kind: type[Stage], inputs: dict[str, str] | None) -> str:
    """What changed since the most similar output. `inputs` is None while earlier stages are stale."""
    settings = kind.settings(run.recipe)

    def changes(output: Output) -> list[str]:
        found = changed_settings(output.manifest.settings, settings)
        return found if inputs is None else found + changed_inputs(output.manifest.inputs, inputs)

    def distance(output: Output) -> tuple[bool, int, float]:
        return output.manifest.recipe != run.recipe.name, len(changes(output)), -output.manifest.started

    nearest = min(run.workdir.stage(kind.name).outputs(), key=distance, default=None)
    if nearest is None:
        return "it has not finished yet" if kind.name == "train" else "it has not run yet"
    return in_brief(changes(nearest))
