"""`dragoman translate`."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipelines.cli import options
from pipelines.cli.line_io import STANDARD_STREAM, json_line, open_input, open_output, waiting_lines
from pipelines.console.errors import UserError
from transformer.config import DecodePrecision, Request

if TYPE_CHECKING:
    from pipelines.models.answers import Handling
    from pipelines.models.given import Languages

log = logging.getLogger(__name__)

Answers = Iterator[list[list[dict[str, Any]]]]  # groups of lines, with the fields of each line's translations


def translate(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help=f"{options.MODEL_HELP} Several are an ensemble.")
    ],
    input_file: options.InputOption = STANDARD_STREAM,
    output_file: options.OutputOption = STANDARD_STREAM,
    source: options.SourceOption = None,
    target: options.TargetOption = None,
    beam: options.BeamOption = None,
    no_split: Annotated[
        bool, typer.Option("--no-split", help="Give the model each line whole, not sentence by sentence.")
    ] = False,
    glossary: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A table of terms and the translations that they must get."),
    ] = None,
    n_best: Annotated[
        int | None, typer.Option(metavar="N", help="Give N translations of each line, with their scores.")
    ] = None,
    sample: Annotated[bool, typer.Option("--sample", help="Draw at random instead of searching.")] = False,
    temperature: options.TemperatureOption = None,
    top_k: options.TopKOption = None,
    top_p: options.TopPOption = None,
    seed: options.SeedOption = None,
    address: Annotated[
        str | None,
        typer.Option(metavar="A", help="Translate over Ray: HOST:PORT, auto, local, or a Jobs server's URL."),
    ] = None,
    device: options.DeviceOption = "auto",
    precision: options.PrecisionOption = "auto",
    workdir: options.WorkdirOption = options.DEFAULT_WORKDIR,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each line.")] = False,
) -> None:
    """Translate text, one line out for each line in, or a PO, XLIFF, SRT or WebVTT file."""
    from pipelines.documents.kinds import is_document, questioned

    request = _request(n_best, beam, sample, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed)
    if glossary is not None and n_best is not None:
        raise UserError("An n-best list is the model's own, without a glossary. Leave out one of the two.")
    handling_for = partial(_handling, models[0], n_best is not None, not no_split, glossary)
    direction, is_structured = (source, target), is_document(input_file, output_file)
    if is_structured and (as_json or n_best is not None):
        raise UserError("A document holds one translation of each text. Leave out --json and --n-best.")

    def answered(models: list[str], groups: Iterator[list[str]]) -> Answers:
        if not address:
            return _translated_here(
                models, direction, groups, request, handling_for, device, precision, workdir
            )
        from pipelines.cli.over_ray import translated_over_ray

        lines = chain.from_iterable(groups)
        found = stack.enter_context(
            translated_over_ray(
                address, models, direction, lines, request, handling_for, device, precision, workdir
            )
        )
        return ([translations] for _, translations in found)

    with open_input(input_file) as text, open_output(output_file, text) as output, ExitStack() as stack:
        if is_structured:
            from pipelines.cli.document import translated_document

            done = translated_document(input_file, _folders(models, direction, workdir), answered)
            output.write(done.content)
            output.flush()
            report_doubts(done.doubts, done.texts, "text", f" See {done.doubted_lines}.")
            return
        number = 0
        doubts: list[list[str]] = []
        for group in answered(models, questioned(waiting_lines(text))):
            for translations in group:
                number += 1
                doubts += filter(None, [translations[0].get("flags")])
                output.write(
                    _shown(number, translations, as_json=as_json, listed=n_best is not None).encode()
                )
            output.flush()
    report_doubts(doubts, number, "line", "" if as_json else " --json says which.")


def report_doubts(doubts: Sequence[Sequence[str]], total: int, unit: str, advice: str = "") -> None:
    """`doubts` holds those of each line that has any."""
    if counts := Counter(chain.from_iterable(doubts)):
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        log.warning(
            "Doubts about %s of %s %s(s): %s.%s", f"{len(doubts):,}", f"{total:,}", unit, kinds, advice
        )


def _handling(
    model: str, is_list: bool, split: bool, glossary: str | None, folder: Path
) -> "Handling | None":
    """The model in `folder` says which languages the glossary is read in."""
    from pipelines.cli.glossary import read_glossary
    from pipelines.models.answers import Handling
    from pipelines.models.narrowing import chosen_directions
    from pipelines.models.published.directions import Wanted
    from transformer.folder import read_settings

    if glossary is None:
        return None if is_list else Handling(split)
    [direction] = chosen_directions(model, read_settings(folder), Wanted(None, None), ["source", "target"])
    return Handling(split, tuple(read_glossary(glossary, *direction).pairs))


def _request(n_best: int | None, beam: int | None, sample: bool, **drawing: Any) -> Request:
    if n_best is not None and not 1 <= n_best <= (beam or options.WIDEST_BEAM):
        raise UserError(
            f"--n-best must be from 1 to the beam, {beam or options.WIDEST_BEAM} at most, not {n_best}."
        )
    if not sample and (given := [name for name, value in drawing.items() if value is not None]):
        raise UserError(f"--{given[0].replace('_', '-')} is for sampling. Add --sample, or leave it out.")
    if sample and beam:
        raise UserError("Sampling has no beam. Leave out --beam or --sample.")
    return Request(n_best or 1, beam, options.sampling_from(**drawing) if sample else None)


def _folders(models: list[str], direction: "Languages", workdir: str) -> list[Path]:
    from pipelines.models.given import model_folder
    from transformer.folder import check_ensemble

    folders = [model_folder(model, workdir, direction, ["target"]) for model in models]
    check_ensemble(folders)  # which need not wait for torch
    return folders


def _translated_here(
    models: list[str],
    direction: "Languages",
    groups: Iterator[list[str]],
    request: Request,
    handling_for: Callable[[Path], "Handling | None"],
    device: str,
    precision: DecodePrecision,
    workdir: str,
) -> Answers:
    from pipelines.models.answers import answers

    folders = _folders(models, direction, workdir)
    handling = handling_for(folders[0])

    from transformer.translator import Translator

    translator, done = Translator.load_ensemble(folders, device, precision), 0
    for lines in groups:
        yield answers(translator, lines, request, handling, done)
        done += len(lines)


def _shown(number: int, translations: list[dict[str, Any]], *, as_json: bool, listed: bool) -> str:
    if as_json:
        flags = {} if listed else {"flags": translations[0].pop("flags")}
        return json_line({"line": number, "translations": translations, **flags})
    if listed:
        return "".join(f"{number}\t{each['score']:.4f}\t{each['text']}\n" for each in translations)
    return f"{translations[0]['text']}\n"
