"""A few drawn inputs with the results each graph gave at export. A backend must reproduce them before it is used."""

from collections.abc import Mapping

import numpy as np
import safetensors.numpy

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import BackendError
from edgecaps.core.folder import SELF_CHECK, ModelFolder, graph_name
from edgecaps.runtime.backends.base import Backend

_TOLERANCES = {"fp32": 0.002, "fp16": 0.02, "int8": 0.03}


class SelfCheckError(BackendError):
    """The backend runs, and gives wrong results."""


def as_scores(output: Floats) -> Floats:
    """Outputs on a scale from 0 to 1, which a detector's cells are not."""
    return output if output.ndim == 2 else 0.5 + 0.5 * np.tanh(output / 2)


def pack_self_check(inputs: Pixels, outputs: Mapping[str, Floats]) -> bytes:
    """`outputs` are by graph file name."""
    expected = {name: as_scores(output).astype(np.float16) for name, output in outputs.items()}
    return safetensors.numpy.save({"inputs": np.ascontiguousarray(inputs), **expected})


def self_check(backend: Backend, folder: ModelFolder, graph: str) -> None:
    stored = safetensors.numpy.load(folder.read(SELF_CHECK))
    inputs, expected = stored["inputs"], stored[graph].astype(np.float32)
    # Two sound implementations round differently, by about as much as this graph differs from FP32.
    tolerance = _TOLERANCES[backend.precision] + 2 * float(np.abs(expected - stored[graph_name("fp32")]).max())
    for count in sorted({1, len(inputs)}):  # a GPU runs other kernels for a batch of one
        error = float(np.abs(as_scores(backend.run(inputs[:count])) - expected[:count]).max())
        if not error <= tolerance:
            raise SelfCheckError(
                f"{backend} failed its self-check: scores for {folder.path} are off by {error:.3f}, where "
                f"{tolerance:.3f} is allowed. Its results cannot be trusted on this machine. "
                "Use another --precision or --backend, and report this with the output of `edgecaps doctor`."
            )
