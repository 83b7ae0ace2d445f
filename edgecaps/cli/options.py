"""Options that mean the same in every command."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecaps.core.cores import thread_count

_MODELS = "Models"
LIMIT = "The speed limit in force"

Model = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A model folder.", show_default="the built-in model", rich_help_panel=_MODELS),
]
DetectorFolder = Annotated[
    Path | None,
    typer.Option(
        "--detector",
        metavar="DIR",
        help="A detector's folder.",
        show_default="the model's own, or the built-in one",
        rich_help_panel=_MODELS,
    ),
]
Backend = Annotated[
    Literal["auto", "tensorrt", "onnxruntime", "torch"],
    typer.Option(help="A named backend never falls back.", rich_help_panel=_MODELS),
]
Precision = Annotated[
    Literal["auto", "fp32", "fp16", "int8"],
    typer.Option(help="A named precision never falls back.", rich_help_panel=_MODELS),
]
Threads = Annotated[
    int | None,
    typer.Option(
        min=1, max=256, metavar="N", help="CPU threads.", show_default="up to 4 to recognise", rich_help_panel=_MODELS
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, help="A crop is unknown below this score.", show_default="the model's", rich_help_panel=_MODELS
    ),
]
Names = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of name,label for your own class names.")]
Country = Annotated[
    str | None,
    typer.Option(
        metavar="CODE|FILE",
        help="Add the implied limits of a country, such as DE, FR or GB, or those in a file.",
        rich_help_panel=LIMIT,
    ),
]
Vehicle = Annotated[
    str,
    typer.Option(metavar="CLASS", help="M1 (a car), M2, M3 (buses), N1, N2 or N3 (lorries).", rich_help_panel=LIMIT),
]
Motion = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|gps|ros:/TOPIC|can",
        rich_help_panel=LIMIT,
        help="The vehicle's motion: a table, GPX or NMEA; gps for the file beside each clip; a topic; or its bus.",
    ),
]
MotionOffset = Annotated[
    float, typer.Option(metavar="SECONDS", rich_help_panel=LIMIT, help="It is added to the times of recorded motion.")
]
MapTopic = Annotated[
    str | None,
    typer.Option("--map", metavar="ros:/TOPIC", rich_help_panel=LIMIT, help="The limit by the vehicle's own map."),
]
Topic = Annotated[str | None, typer.Option(metavar="/NAME", help="The images to read from a bag that has several.")]
Fov = Annotated[
    float | None,
    typer.Option(
        metavar="DEGREES",
        help="The camera's horizontal field of view. With --motion, signs are then measured in metres.",
        rich_help_panel=LIMIT,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a self-contained page.")]
Scenes = Annotated[Path | None, typer.Option(metavar="DIR", help="Road scenes, in YOLO, COCO, VOC or with a gt.txt.")]
SceneRange = Annotated[str | None, typer.Option(metavar="FIRST-LAST", help="Use only the scenes with these numbers.")]


def limit_threads(threads: int | None, uses_torch: bool = False) -> None:
    """Hold the pools that are one setting for the whole process. Call it before NumPy is imported."""
    if not uses_torch:  # on Arm, PyTorch does its own arithmetic with OpenBLAS
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and it would start one a core
    import cv2

    cv2.setNumThreads(thread_count(threads))
