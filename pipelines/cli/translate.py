"""`dragoman translate`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.options import DEFAULT_WORKDIR, WorkdirOption
from pipelines.errors import UserError
from transformer.errors import ModelError

WIDEST_BEAM = 1_000  # memory grows with its square


def translate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model folder, or a URI such as models:/NAME@champion.")
    ],
    input_file: Annotated[
        Path, typer.Option("--input", "-i", metavar="FILE", help="UTF-8 text; - is standard input.")
    ] = Path("-"),
    output_file: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")
    ] = Path("-"),
    beam: Annotated[
        int | None, typer.Option(metavar="N", help="1 is greedy search. By default, the model's own beam.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="D", help="auto, cpu, cuda or cuda:N.")] = "auto",
    workdir: WorkdirOption = DEFAULT_WORKDIR,
) -> None:
    """Translate text: one line out for each line in."""
    from pipelines.cli.line_io import open_input, open_output, waiting_lines
    from pipelines.models import model_folder

    if beam is not None and not 1 <= beam <= WIDEST_BEAM:
        raise UserError(f"--beam must be from 1, which is greedy search, to {WIDEST_BEAM}, not {beam}.")
    with open_input(input_file) as source, open_output(output_file, source) as output:
        folder = model_folder(model, workdir)

        from transformer import Translator  # after the checks above, which need not wait for torch
        from transformer.devices import find_device

        try:
            find_device(device)
        except ModelError as error:
            raise UserError(str(error)) from None
        translator = Translator.load(folder, device)
        for lines in waiting_lines(source):
            output.writelines(f"{line}\n".encode() for line in translator.translate(lines, beam=beam))
            output.flush()
