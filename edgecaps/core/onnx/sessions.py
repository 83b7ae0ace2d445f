"""ONNX Runtime sessions on the CPU. The library is imported only here, and only when a session is needed."""

import collections
import importlib
import json
import platform
import statistics
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from edgecaps.core.arrays import Pixels
from edgecaps.core.cores import thread_count
from edgecaps.core.errors import BackendError

CPU_LISTS = Path("/sys/devices/system/cpu")
_COPES_WITH_OFFLINE_CORES = (1, 27)
_ERRORS_ONLY = 3
_FATAL_ONLY = 4


def onnxruntime_version() -> str | None:
    """Return the installed version without importing the library."""
    for package in ("onnxruntime", "onnxruntime-gpu"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(package)
    return None


def onnxruntime_obstacle() -> str | None:
    """Return why ONNX Runtime must not be imported here, if there is a reason.

    On Arm, older versions index a table of the online cores by core number, and abort the process if some are off.
    """
    if platform.machine() != "aarch64":
        return None
    try:
        online, present = ((CPU_LISTS / name).read_text().strip() for name in ("online", "present"))
    except OSError:
        return None
    version = onnxruntime_version()
    if online == present or version is None or tuple(map(int, version.split(".")[:2])) >= _COPES_WITH_OFFLINE_CORES:
        return None
    return (
        f"Only the cores {online} of {present} are switched on, and ONNX Runtime {version} would abort the process. "
        "Choose a power mode with all cores: sudo nvpmodel -m N (N is MAXN's ID in /etc/nvpmodel.conf). "
        "--backend tensorrt works in any mode, and so does ONNX Runtime 1.27 or later."
    )


def _onnxruntime() -> Any:
    if obstacle := onnxruntime_obstacle():
        raise BackendError(obstacle)
    return importlib.import_module("onnxruntime")


def _open(graph: bytes, options: Any, threads: int, log_level: int = _ERRORS_ONLY) -> Any:
    options.log_severity_level = log_level
    options.intra_op_num_threads = threads
    return _onnxruntime().InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def stock_session(graph: bytes, threads: int) -> Any:
    """Open a session with ONNX Runtime's own settings, for timing what others would run."""
    return _open(graph, _onnxruntime().SessionOptions(), threads)


def simplify_graph(graph: bytes, output: Path) -> None:
    """Write the graph after those of ONNX Runtime's rewritings that keep to standard operators."""
    options = _onnxruntime().SessionOptions()
    options.graph_optimization_level = _onnxruntime().GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(output)
    _open(graph, options, threads=1)


def session_options() -> Any:
    """Return our settings for a session."""
    options = _onnxruntime().SessionOptions()
    # Spinning between calls would keep the cores busy all through the wait for the next frame.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Our CPU graph is already in integer operators. Left alone, TensorRT's Q/DQ graph runs exactly as it is written.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return options


def cpu_session(graph: bytes, threads: int | None = None, options: Any = None) -> Any:
    """Open a session with `options`, or else with our settings."""
    return _open(graph, options or session_options(), thread_count(threads))


def quiet_session(graph: bytes) -> Any:
    """Open a session for a user's graph. Its failures are raised, and not printed as well."""
    return _open(graph, session_options(), thread_count(None), _FATAL_ONLY)


def node_times_ms(graph: bytes, batch: Pixels, threads: int | None, runs: int) -> dict[tuple[str, str], float]:
    """Return the median time of each node, by its name and operator after ONNX Runtime's own rewriting."""
    with tempfile.TemporaryDirectory() as scratch:
        options = session_options()
        options.enable_profiling = True
        options.profile_file_prefix = f"{scratch}/profile"
        session = cpu_session(graph, threads, options)
        for _ in range(runs):
            session.run(None, {session.get_inputs()[0].name: batch})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    durations = collections.defaultdict(list)
    for event in events:
        if event["name"].endswith("_kernel_time"):
            durations[event["name"], event["args"]["op_name"]].append(event["dur"] / 1000)
    return {node: statistics.median(values) for node, values in durations.items()}
