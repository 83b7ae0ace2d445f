"""edgecaps download"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecaps.cli.terminal import say


def download(
    name: Annotated[Literal["gtsrb"], typer.Argument(help="The data set.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="Where to unpack it.")],
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="Another place that serves the same zips.")] = None,
) -> None:
    """Fetch, verify and unpack a data set."""
    from edgecaps.data import download as source

    source.download(folder, mirror or source.GTSRB_URL, source.GTSRB_ARCHIVES)
    say(f"GTSRB is in {folder}. Its authors ask that you cite Stallkamp, Schlipsing, Salmen and Igel, IJCNN 2011.")
