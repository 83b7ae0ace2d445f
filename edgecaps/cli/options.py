"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Model = Annotated[Path | None, typer.Option(metavar="DIR", help="A model folder.", show_default="the built-in model")]
DetectorFolder = Annotated[
    Path | None,
    typer.Option(
        "--detector", metavar="DIR", help="A detector's folder.", show_default="the model's own, or the built-in one"
    ),
]
Backend = Annotated[
    Literal["auto", "tensorrt", "onnxruntime", "torch"], typer.Option(help="A named backend never falls back.")
]
Precision = Annotated[Literal["auto", "fp32", "fp16", "int8"], typer.Option(help="A named precision never falls back.")]
Threads = Annotated[
    int | None, typer.Option(min=1, max=256, metavar="N", help="CPU threads.", show_default="up to 4 for ONNX Runtime")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a self-contained page.")]
Scenes = Annotated[Path | None, typer.Option(metavar="DIR", help="Road scenes with a gt.txt, as GTSDB has them.")]
SceneRange = Annotated[str | None, typer.Option(metavar="FIRST-LAST", help="Use only the scenes with these numbers.")]


def limit_opencv(threads: int | None) -> None:
    """OpenCV has a thread pool of its own, which is one setting for the whole process."""
    if threads is not None:
        import cv2

        cv2.setNumThreads(threads)
