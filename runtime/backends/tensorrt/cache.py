"""Built engines, kept by graph, TensorRT version, GPU and options. They are code, so they stay out of model folders."""

import json
import logging
import os
import platform
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from edgecaps.core.errors import GateError
from edgecaps.core.files.whole import sha256, write_whole
from edgecaps.runtime.backends.tensorrt.builder import WORKSPACE_BYTES, build_engine
from edgecaps.runtime.backends.tensorrt.gpu import Gpu
from edgecaps.runtime.backends.tensorrt.library import ANY_RTX_GPU, TensorRT

_REFUSED = ".refused"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Engine:
    path: Path
    plan: bytes
    built_now: bool


def cache_folder() -> Path:
    return Path(os.environ.get("EDGECAPS_CACHE") or user_cache_path("edgecaps")) / "engines"


def engine_for(trt: TensorRT, graph: bytes, max_batch: int, gpu: Gpu, rebuild: bool = False) -> Engine:
    """Return the cached engine if it is whole, or else a new one. A second process waits for the first one's build."""
    path = _engine_path(trt, graph, max_batch, gpu)
    if path.with_suffix(_REFUSED).exists():
        raise GateError("This engine failed the gate when it was exported. Use another --precision, or export again.")
    fitting = [path, _engine_path(trt, graph, max_batch, Gpu("", ANY_RTX_GPU))] if trt.is_rtx else [path]
    with ExitStack() as stack:
        with suppress(OSError):  # a cache that cannot be written to may still be read
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))  # the system releases it if its holder is killed
            for leftover in path.parent.glob(f".{path.stem}.*"):
                leftover.unlink()
        for candidate in [] if rebuild else fitting:
            if plan := read_cached(candidate):
                return Engine(candidate, plan, built_now=False)
        log.info(
            "%s a %s engine for %s.",
            "Rebuilding" if path.exists() else "Building",
            trt.version,
            gpu.name or gpu.capability,
        )
        timings = path.with_name(f"{_key(trt, gpu)}.timing")
        with trt.building:
            plan, grown = build_engine(trt, graph, max_batch, gpu.capability, read_cached(timings))
        write_cached(path, plan)
        if grown:
            write_cached(timings, grown)
    return Engine(path, plan, built_now=True)


def refuse(trt: TensorRT, graph: bytes, max_batch: int, gpu: Gpu) -> None:
    """Keep a run from building again, and using, an engine that has failed the gate on this GPU."""
    write_cached(_engine_path(trt, graph, max_batch, gpu).with_suffix(_REFUSED), b"")


def forget_refusal(trt: TensorRT, graph: bytes, max_batch: int, gpu: Gpu) -> None:
    with suppress(OSError):
        _engine_path(trt, graph, max_batch, gpu).with_suffix(_REFUSED).unlink()


def _key(trt: TensorRT, gpu: Gpu, *more: object) -> str:
    # An RTX engine fits every GPU of one compute capability. TensorRT tunes for the very model, and for the
    # multiprocessors that a Jetson's power mode leaves switched on.
    device = gpu.capability if trt.is_rtx else f"{gpu.name} {gpu.capability} {gpu.multiprocessors}"
    return f"{gpu.capability}-" + sha256(json.dumps([trt.version, platform.machine(), device, *more]).encode())[:24]


def _engine_path(trt: TensorRT, graph: bytes, max_batch: int, gpu: Gpu) -> Path:
    return cache_folder() / f"{_key(trt, gpu, sha256(graph), max_batch, WORKSPACE_BYTES)}.engine"


def _digest_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def write_cached(path: Path, data: bytes) -> None:
    """Store the data with its hash. A full or read-only disk costs only the time to make it again."""
    try:
        write_whole(path, data)
        write_whole(_digest_path(path), sha256(data).encode())
    except OSError as error:
        log.warning("Cannot keep %s (%s), so the next start makes it again.", path, error.strerror)


def read_cached(path: Path) -> bytes:
    """Return the stored data, or nothing if it is missing or damaged. TensorRT may crash on a damaged file."""
    try:
        data, digest = path.read_bytes(), _digest_path(path).read_bytes()
    except OSError:
        return b""
    return data if sha256(data).encode() == digest else b""
