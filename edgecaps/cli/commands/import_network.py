"""edgecaps import"""

import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import say
from edgecaps.core.errors import InputError


def import_network(
    network: Annotated[Path, typer.Argument(metavar="NETWORK.onnx", help="It takes float images, in RGB or grey.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", file_okay=False, help="The model folder to make.")
    ],
    labels: Annotated[Path, typer.Option(metavar="FILE", help="One label a line, in the order of the scores.")],
    mean: Annotated[str, typer.Option(metavar="X|R,G,B", help="Its input is (pixel / 255 - mean) / std.")] = "0",
    std: Annotated[str, typer.Option(metavar="X|R,G,B", help="Likewise.")] = "1",
    size: Annotated[
        str | None, typer.Option(metavar="SIDE|WxH", help="The size of its input, if the file leaves that open.")
    ] = None,
    gives: Annotated[
        Literal["scores", "logits", "capsules"] | None,
        typer.Option(help="What its first output is.", show_default="by its shape and values"),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Your crops, to compare and calibrate on.", show_default="drawn signs"),
    ] = None,
) -> None:
    """Make a model folder of your own classifier, with its routing as matrix products."""
    options.limit_threads(None)
    from edgecaps.importing.importer import import_model

    result = import_model(
        network,
        output,
        labels=labels,
        input_hw=None if size is None else _height_and_width(size),
        mean=_numbers(mean, "--mean"),
        std=_numbers(std, "--std"),
        gives=gives,
        data=data,
    )
    say(
        *result.notes,
        f"Wrote {output}. Its scores are within {result.largest_difference:.1g} of the network's. "
        f"Next: edgecaps export --model {shlex.quote(str(output))} --int8 --data CROPS",
    )


def _numbers(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in re.split(r"[,\s]+", text.strip())]
    except ValueError:
        raise InputError(f"{option} is {text!r}. Give one number or three, such as 0.34,0.31,0.32.") from None


def _height_and_width(size: str) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d+)(?:x(\d+))?", size.strip().casefold())
    if sides is None:
        raise InputError(f"--size is {size!r}. Give a side, such as 32, or a width and a height, such as 48x32.")
    return int(sides[2] or sides[1]), int(sides[1])
