"""`dragoman score` and `evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli import preview
from pipelines.cli.options import DEFAULT_WORKDIR, JsonOption, WorkdirOption
from pipelines.errors import UserError

if TYPE_CHECKING:
    from pipelines.scoring import Scores


def score(
    hypotheses: Annotated[Path, typer.Argument(metavar="HYPOTHESES", help="The translations, one a line.")],
    references: Annotated[
        list[Path], typer.Option("--ref", metavar="FILE", help="A reference; give one or more.")
    ],
    target: Annotated[str | None, typer.Option(help="Their language, which matters for zh and ja.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a file of translations with sacreBLEU's BLEU and chrF."""
    from pipelines import scoring
    from pipelines.corpora import read_lines

    translations, *streams = (list(read_lines(path)) for path in [hypotheses, *references])
    if not translations:
        raise UserError(f"{hypotheses} is empty. Give a file with one translation a line.")
    for path, stream in zip(references, streams, strict=True):
        if len(stream) != len(translations):
            raise UserError(
                f"{hypotheses} has {len(translations)} lines but {path} has {len(stream)}. "
                "Give the reference that belongs to these translations."
            )
    _print(scoring.score(translations, list(zip(*streams, strict=True)), target), as_json)


def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model folder, or models:/NAME@champion.")],
    corpus: preview.Paths,
    member: preview.Member = None,
    columns: preview.Columns = None,
    encoding: preview.Encoding = None,
    file_format: preview.Format = None,
    limit: preview.Limit = None,
    beam: Annotated[int | None, typer.Option(min=1, help="The beam's width, if not the model's own.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    workdir: WorkdirOption = DEFAULT_WORKDIR,
    as_json: JsonOption = False,
) -> None:
    """Score an existing model on a new test set."""
    from pipelines import scoring
    from pipelines.models import model_folder
    from pipelines.stages.evaluate import CHUNK_LINES
    from pipelines.terminal import terminal
    from transformer import Translator
    from transformer.folder import read_settings

    folder = model_folder(model, workdir)
    settings = read_settings(folder)
    named = preview.corpus_from(
        corpus, member=member, columns=columns, encoding=encoding, format=file_format, limit=limit
    )
    pairs = list(preview.pairs_of(named, settings.source, settings.target, strict=True))
    translator = Translator.load(folder, device)
    translations: list[str] = []
    with terminal.progress("evaluate") as advance:
        for first in range(0, len(pairs), CHUNK_LINES):
            advance(first, len(pairs))
            translations += translator.translate(
                [pair.source for pair in pairs[first : first + CHUNK_LINES]], beam=beam
            )
    _print(
        scoring.score(
            translations, [[pair.target, *pair.more_references] for pair in pairs], settings.target
        ),
        as_json,
    )


def _print(scores: "Scores", as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores._asdict()))
    else:
        print(f"BLEU {scores.bleu:.2f}  {scores.signature}\nchrF {scores.chrf:.2f}  {scores.chrf_signature}")
