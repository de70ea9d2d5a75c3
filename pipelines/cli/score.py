"""`dragoman score` and `evaluate`."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pipelines.cli import options, preview
from pipelines.errors import UserError

if TYPE_CHECKING:
    from pipelines.recipes.schema import Evaluate
    from pipelines.scoring import Scores

log = logging.getLogger(__name__)

PaperBleu = Annotated[
    bool,
    typer.Option("--paper-bleu", help="Add the paper's BLEU: Moses tokens, compounds split. Not sacreBLEU."),
]
LowercasedBleu = Annotated[
    bool,
    typer.Option(
        "--lowercased-bleu", help="Add Multi30k's usual BLEU: lowercased Moses tokens. Not sacreBLEU."
    ),
]
Target = Annotated[
    str | None, typer.Option(metavar="LANG", help="The translations' language: for zh, ja and Moses tokens.")
]


def score(
    hypotheses: Annotated[
        Path, typer.Argument(metavar="HYPOTHESES", help="Translations, one a line, or trees.")
    ],
    references: Annotated[
        list[Path], typer.Option("--ref", metavar="FILE", help="A reference; give one or more.")
    ],
    metric: Annotated[
        Literal["bleu", "brackets"], typer.Option(case_sensitive=False, help="BLEU and chrF, or EVALB's F1.")
    ] = "bleu",
    params: Annotated[
        Path | None, typer.Option(metavar="FILE", help="EVALB's parameters, if not Collins's.")
    ] = None,
    target: Target = None,
    paper_bleu: PaperBleu = False,
    lowercased_bleu: LowercasedBleu = False,
    as_json: options.JsonOption = False,
) -> None:
    """Score a file of translations with sacreBLEU, or of trees by EVALB's rules."""
    from pipelines.tasks import Translation
    from pipelines.texts import HeldOut

    extras = _extras(paper_bleu, lowercased_bleu, is_translation=metric == "bleu")
    if metric == "brackets":
        _print(_score_trees(hypotheses, references, params), as_json)
        return
    if params:
        raise UserError("--params is for trees. Add --metric brackets, or leave it out.")
    if (paper_bleu or lowercased_bleu) and not target:
        log.warning("Taking the language to be German for Moses's tokens. For another, give --target.")
    translations, *streams = aligned_lines([hypotheses, *references])
    rows = HeldOut([""] * len(translations), list(map(list, zip(*streams, strict=True))))
    _print(Translation().score(translations, rows, target or "de", extras), as_json)


def evaluate(
    model: options.ModelArgument,
    corpus: preview.Paths,
    member: preview.Member = None,
    columns: preview.Columns = None,
    encoding: preview.Encoding = None,
    file_format: preview.Format = None,
    limit: preview.Limit = None,
    beam: options.BeamOption = None,
    paper_bleu: PaperBleu = False,
    lowercased_bleu: LowercasedBleu = False,
    device: options.DeviceOption = "auto",
    workdir: options.WorkdirOption = options.DEFAULT_WORKDIR,
    as_json: options.JsonOption = False,
) -> None:
    """Score an existing model on a new test set."""
    from pipelines.models import model_folder
    from pipelines.tasks import TASKS
    from pipelines.terminal import terminal
    from pipelines.texts import HeldOut
    from transformer.folder import read_settings

    folder = model_folder(model, workdir)
    settings = read_settings(folder)
    task, extras = TASKS[settings.task], _extras(paper_bleu, lowercased_bleu, settings.task == "translation")
    named = preview.corpus_from(
        corpus, member=member, columns=columns, encoding=encoding, format=file_format, limit=limit
    )
    rows = HeldOut.of(
        preview.pairs_of(named, settings.source, settings.target, strict=True, task=settings.task)
    )
    loaded = task.kind().load(folder, device)
    answers: list[str] = []
    with terminal.progress("evaluate") as advance:
        for chunk in rows.chunks(task.chunk):
            advance(len(answers), len(rows))
            answers += task.answer(loaded, chunk, beam)
    _print(task.score(answers, rows, settings.target, extras), as_json)


def aligned_lines(paths: Sequence[Path]) -> list[list[str]]:
    from pipelines.corpora import read_lines

    first, *others = files = [read_lines(path) for path in paths]
    if not first:
        raise UserError(f"{paths[0]} is empty. Give a file with one translation a line.")
    for path, lines in zip(paths[1:], others, strict=True):
        if len(lines) != len(first):
            raise UserError(
                f"{paths[0]} has {len(first)} lines but {path} has {len(lines)}. "
                "Give the translations and the reference of one test set."
            )
    return files


def _extras(paper_bleu: bool, lowercased_bleu: bool, is_translation: bool) -> "Evaluate":
    from pipelines.recipes.schema import Evaluate
    from pipelines.scoring.tokenised import require_moses

    if paper_bleu or lowercased_bleu:
        if not is_translation:
            raise UserError("Only translations have a BLEU. Leave out --paper-bleu and --lowercased-bleu.")
        require_moses()
    return Evaluate(paper_bleu=paper_bleu, lowercased_bleu=lowercased_bleu)


def _score_trees(test: Path, references: list[Path], params: Path | None) -> "Scores":
    from pipelines.corpora.formats.treebank import read_trees
    from pipelines.corpora.streams import Stream
    from pipelines.scoring import brackets
    from pipelines.scoring.evalb_parameters import COLLINS, read_parameters

    if len(references) > 1:
        raise UserError("Trees have one gold file. Give --ref once.")
    parameters, [gold] = read_parameters(params) if params else COLLINS, references
    tests, golds = ([tree for *_, tree in read_trees(Stream(path, str(path)))] for path in (test, gold))
    while golds and not golds[-1].words:  # blank lines at the end stand for nothing
        golds.pop()
    while len(tests) > len(golds) and not tests[-1].words:
        tests.pop()
    if len(tests) != len(golds) or not golds:
        raise UserError(
            f"{test} has {len(tests)} sentences and {gold} has {len(golds)}. Give the trees of one test set. "
            "Where each line holds a tree, a blank line counts as a skipped sentence."
        )
    scores = brackets.score(tests, golds, parameters)
    if (errors := scores.metrics["errors"]) == len(golds):
        raise UserError(
            f"No tree of {test} has the words of its tree in {gold}. Give the trees of one test set."
        )
    if errors:
        log.warning(
            "%d of %d sentences differ in their words, and are left out as EVALB does.", errors, len(golds)
        )
    return scores


def _print(scores: "Scores", as_json: bool) -> None:
    print(json.dumps(scores.as_json()) if as_json else scores)
