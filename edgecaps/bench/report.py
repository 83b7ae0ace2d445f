"""A benchmark report as types, in the form in which `bench --json` writes it."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat, TypeAdapter
from typing_extensions import NotRequired, TypedDict

from edgecaps.core.errors import InputError
from edgecaps.machine.info import Machine

REPORT_FORMAT = 1
REAL_SCENES = "real scenes"


class Latency(TypedDict):
    p50_ms: PositiveFloat
    p90_ms: float
    p99_ms: float
    max_ms: float
    mean_ms: float
    runs: int
    noise: float
    """How far the median moved between rounds, as a fraction."""
    percentiles_ms: list[float]


class Power(TypedDict, total=False):
    power_w: float | None
    power_covers: str
    energy_mj_per_crop: float | None
    temperature_c: float | None


class Row(Latency, Power):
    """One backend, precision and batch size."""

    backend: str
    precision: str
    device: str
    batch: int
    crops_per_s: float
    top1: NotRequired[float]
    share_of_limit: NotRequired[float]
    device_ms: NotRequired[dict[str, float]]


class FrameLatency(Latency):
    size: list[int]
    frames: str
    stages: dict[str, dict[str, float]]


class FrameRow(Latency):
    """A search of a whole frame with one backend and precision."""

    backend: str
    precision: str


class ModelSummary(TypedDict):
    name: str
    parameters: int
    macs: int
    weights_sha256: str


class Paced(TypedDict):
    fps: float
    frames: int
    missed: int


class StartUp(TypedDict):
    first_result_s: float
    peak_memory_mb: float | None


class LayerTimes(TypedDict):
    precision: str
    ms: dict[str, float]


class Report(TypedDict):
    format_version: int
    machine: Machine
    model: ModelSummary
    threads: int | None
    data: str | None
    results: Annotated[list[Row], Field(min_length=1)]
    frame: FrameLatency
    frames: NotRequired[list[FrameRow]]
    stream: NotRequired[FrameLatency]
    """A frame of a 30 fps video, searched as `run` does by default."""
    advice: NotRequired[str]
    baseline: NotRequired[Latency]
    paced: NotRequired[Paced]
    start_up: NotRequired[StartUp]
    limit_gmac_per_s: NotRequired[dict[str, float]]
    layers: NotRequired[LayerTimes]
    notes: list[str]
    failures: list[str]


def read_report(path: Path) -> Report:
    """Return the report of any release. Raises InputError if the file is none."""
    try:
        fields = json.loads(path.read_text(encoding="utf-8-sig"))
        if fields["format_version"] > REPORT_FORMAT:
            raise InputError(f"{path} is from a newer edgecaps. Upgrade, or make the earlier report again.")
        return TypeAdapter(Report).validate_python(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a benchmark report. Make one with: edgecaps bench --json > FILE") from error
