"""Measurements that explain a latency: the machine's limit, time by layer, start-up, and power."""

import collections
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from edgecaps.bench.report import Power, StartUp
from edgecaps.bench.timer import interleave
from edgecaps.core.errors import BackendError
from edgecaps.core.model.cards import Card
from edgecaps.core.model.folder import ModelFolder, Precision, graph_name
from edgecaps.core.onnx.graphs import GraphWriter
from edgecaps.core.onnx.sessions import cpu_session, node_times_ms
from edgecaps.machine.info import read_system_file
from edgecaps.machine.sensors import Sensors
from edgecaps.synthetic.photograph import drawn_crops

_SIDE = 512
_POWER_S = 2.0
_START_UP_FRAMES = 60


def arithmetic_rates(threads: int | None, seconds: float) -> dict[str, float]:
    """Return the billions of multiply-accumulates a second in one large matrix product, a CPU's best case."""
    rng = np.random.default_rng(0)

    def product(op: str, left: type, right: type, result: int) -> Callable[[], object]:
        graph, matrix = GraphWriter(), rng.integers(0, 60, (_SIDE, _SIDE))
        graph.add(op, "y", "x", matrix.astype(right))
        x = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(np.dtype(left)), matrix.shape)
        session = cpu_session(
            graph.finish(x, helper.make_tensor_value_info("y", result, None)).SerializeToString(), threads
        )
        feed: dict[str, Any] = {"x": matrix.astype(left)}
        return lambda: session.run(None, feed)

    calls = {
        "fp32": product("MatMul", np.float32, np.float32, TensorProto.FLOAT),
        "int8": product("MatMulInteger", np.uint8, np.int8, TensorProto.INT32),
    }
    return {name: _SIDE**3 / timing.summary()["p50_ms"] / 1e6 for name, timing in interleave(calls, seconds).items()}


def layer_times(
    folder: ModelFolder[Card], precision: Precision, threads: int | None, seconds: float
) -> dict[str, float]:
    """Return the milliseconds by layer for one crop on ONNX Runtime, less the profiler's own cost."""
    graph, architecture = folder.read(graph_name(precision)), folder.card.architecture
    plain = cpu_session(graph, threads)
    batch = drawn_crops(1, architecture.input_hw)[0][:1]
    feed = {plain.get_inputs()[0].name: batch}
    total_ms = interleave({"": lambda: plain.run(None, feed)}, seconds)[""].summary()["p50_ms"]
    nodes = node_times_ms(graph, batch, threads, runs=min(200, max(10, round(seconds * 1000 / total_ms))))
    overhead_ms = max(0, sum(nodes.values()) - total_ms) / len(nodes)
    groups = {layer.name: layer.name for layer in architecture.layers}
    groups |= {
        "normalise": "normalise",
        "input": "normalise",
        "capsules": "votes",
        "routing": "routing",
        "scores": "routing",
        "head": "head",
        "convolutions": "convolutions",
        "products": "routing",
        "other": "other operators",
    }
    times: dict[str, float] = collections.defaultdict(float)
    for (name, _), ms in nodes.items():
        times[groups.get(re.split("[/_]", name)[0], "layout changes")] += max(0, ms - overhead_ms)
    return dict(times)


def start_up(run_options: Sequence[str]) -> StartUp:
    """Start `edgecaps run --demo` in a new process, and return the time to its first result and its peak memory."""
    command = [sys.executable, "-m", "edgecaps", "run", "--demo", "--loop", "--jsonl", "-", *run_options]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout is not None and process.stderr is not None
        try:
            process.stdout.readline()  # which model runs
            if not process.stdout.readline():
                raise BackendError(f"`edgecaps run --demo` failed: {process.stderr.read().decode(errors='replace')}")
            first_s = time.perf_counter() - started
            for _ in range(_START_UP_FRAMES):
                process.stdout.readline()
            # Not getrusage: a child's peak there starts from that of its parent.
            peak = re.search(r"VmHWM:\s*(\d+) kB", read_system_file(Path(f"/proc/{process.pid}/status")))
        finally:
            process.kill()
    return {"first_result_s": first_s, "peak_memory_mb": int(peak[1]) / 1000 if peak else None}


def under_load(call: Callable[[], object], batch: int, sensors: Sensors, seconds: float = _POWER_S) -> Power:
    """Read the sensors during a run of its own. Its first half is left out, since they average over a second."""
    started, calls, busy_s = time.monotonic(), 0, 0.0
    readings: list[float | None] = []
    while (now := time.monotonic()) < started + seconds or not readings:
        call()
        calls, busy_s = calls + 1, busy_s + time.monotonic() - now
        if now > started + seconds * (0.5 + len(readings) / 20):
            readings.append(sensors.power_w())
    known = [watts for watts in readings if watts is not None]
    power_w = statistics.mean(known) if known else None
    return {
        "power_w": power_w,
        "power_covers": sensors.covers,
        "energy_mj_per_crop": None if power_w is None else power_w * busy_s * 1000 / (calls * batch),
        "temperature_c": sensors.temperature_c(),
    }
