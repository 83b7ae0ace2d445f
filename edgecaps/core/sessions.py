"""ONNX Runtime sessions on the CPU."""

import os
from typing import Any

import onnxruntime

_MOST_DEFAULT_THREADS = 4
"""Networks this small cannot keep more busy, and a vehicle's computer has other work."""


def session_options(threads: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads or min(_MOST_DEFAULT_THREADS, os.cpu_count() or 1)
    # Spinning between calls would keep the cores busy all through the wait for the next frame.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Our CPU graph is already in integer operators. Left alone, TensorRT's Q/DQ graph runs exactly as it is written.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return options


def stock_session(graph: bytes, threads: int) -> Any:
    """With ONNX Runtime's own settings, for timing what others would run."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, threads
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def cpu_session(graph: bytes, threads: int | None = None) -> Any:
    return onnxruntime.InferenceSession(graph, session_options(threads), providers=["CPUExecutionProvider"])
