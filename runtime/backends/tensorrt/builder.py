"""An engine from an ONNX graph, by one path for TensorRT 10.3 to 11 and TensorRT-RTX."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress, TaskID

from edgecaps.core.model.architecture import DETECTOR_INPUT_HW
from edgecaps.runtime.backends.tensorrt.cancelling import cancel_event
from edgecaps.runtime.backends.tensorrt.library import ANY_RTX_GPU, TensorRT, check_rtx_target

WORKSPACE_BYTES = 2**30


def build_engine(trt: TensorRT, graph: bytes, max_batch: int, capability: str, timings: bytes) -> tuple[bytes, bytes]:
    """Return the engine and the grown timing cache. Only RTX takes `capability`; TensorRT builds for its own GPU."""
    api = trt.api
    builder = trt.builder
    # Strong typing takes every precision from the graph. The flag's value differs between versions.
    network = trt.check(
        builder.create_network(1 << int(api.NetworkDefinitionCreationFlag.STRONGLY_TYPED)), "create a network"
    )
    parser = api.OnnxParser(network, trt.logger)
    if not parser.parse(_for_tensorrt(graph)):
        raise trt.failure(
            f"parse the graph ({'; '.join(parser.get_error(i).desc() for i in range(parser.num_errors))})"
        )
    while network.num_outputs > 1:  # a frame graph's last output holds all that we need, so that one copy fetches it
        network.unmark_output(network.get_output(0))
    config = trt.check(builder.create_builder_config(), "create a builder configuration")
    config.set_memory_pool_limit(api.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    config.profiling_verbosity = api.ProfilingVerbosity.DETAILED  # or the inspector gives names only
    config.clear_flag(api.BuilderFlag.TF32)  # FP32 is to mean FP32
    if trt.is_rtx and capability != ANY_RTX_GPU:
        check_rtx_target(trt, capability)
        config.num_compute_capabilities = 1
        trt.check(
            config.set_compute_capability(getattr(api.ComputeCapability, capability.upper()), 0), f"target {capability}"
        )

    pixels, profile = network.get_input(0), builder.create_optimization_profile()
    item = tuple(pixels.shape)[1:]
    if -1 in item:  # a captured CUDA graph needs one size
        item = (*DETECTOR_INPUT_HW, 3)
    profile.set_shape(pixels.name, (1, *item), (min(4, max_batch), *item), (max_batch, *item))
    trt.check(config.add_optimization_profile(profile) >= 0, "add the batch profile")

    # RTX times no kernels while it builds, and has deprecated these calls.
    timing_cache = None if trt.is_rtx else _attach_timings(trt, config, timings)

    console = Console(stderr=True)
    shows_progress = console.is_terminal and threading.current_thread() is threading.main_thread()
    progress = Progress(console=console, transient=True, redirect_stdout=False, disable=not shows_progress)
    with _deferred_signals() as received, progress:
        monitor = _monitor(api, progress, received)
        config.progress_monitor = monitor
        engine = builder.build_serialized_network(network, config)
    trt.check(engine, "build the engine")
    grown = None if timing_cache is None else timing_cache.serialize()
    return bytes(engine), b"" if grown is None else bytes(grown)


def _for_tensorrt(graph: bytes) -> bytes:
    """The FP32 graph serves ONNX Runtime too, and so has the sums that suit it. So have the graphs of 0.3.0."""
    import onnx  # only here, since a start from cached engines should not wait for it

    from edgecaps.core.onnx.graphs import with_plain_sums

    return bytes(with_plain_sums(onnx.load_from_string(graph)).SerializeToString())


def _attach_timings(trt: TensorRT, config: Any, timings: bytes) -> Any:
    """Return the cache, which must outlive the build. One from another device is replaced by an empty one."""
    cache = config.create_timing_cache(timings)
    if cache is None or not config.set_timing_cache(cache, False):
        cache = trt.check(config.create_timing_cache(b""), "create a timing cache")
        trt.check(config.set_timing_cache(cache, False), "attach a timing cache")
    return cache


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM in the list, and act on them after the block.

    During a build, Python runs only inside TensorRT's callbacks, and TensorRT swallows what those raise.
    """
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if signal.getsignal(number) not in (signal.SIG_IGN, None)  # a shell's background jobs ignore Ctrl-C
    }
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _monitor(api: Any, progress: Progress, received_signals: list[int]) -> Any:
    bars: dict[str, TaskID] = {}
    cancelled = cancel_event()

    class Monitor(api.IProgressMonitor):  # type: ignore[misc]
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            bars[phase_name] = progress.add_task(phase_name, total=num_steps)

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in bars:
                progress.update(bars[phase_name], completed=step + 1)
            return not (received_signals or cancelled.is_set())  # False cancels the build

        def phase_finish(self, phase_name: str) -> None:
            if phase_name in bars:
                progress.remove_task(bars.pop(phase_name))

    return Monitor()
