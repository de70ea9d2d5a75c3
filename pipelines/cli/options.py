"""Arguments and options that several commands share."""

from typing import Annotated

import typer

DEFAULT_WORKDIR = "runs"

RecipeArgument = Annotated[str, typer.Argument(metavar="RECIPE", help="A built-in name or a YAML file.")]
OverridesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings that replace the recipe's.")
]
WorkdirOption = Annotated[
    str, typer.Option("--workdir", metavar="DIR", help="Where runs are kept: a folder or s3://BUCKET/PATH.")
]
UntilOption = Annotated[str | None, typer.Option("--until", metavar="STAGE", help="Stop after this stage.")]
RerunOption = Annotated[
    list[str] | None, typer.Option("--rerun", metavar="STAGE", help="Make this stage again from scratch.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
