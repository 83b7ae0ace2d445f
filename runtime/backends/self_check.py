"""A few drawn inputs with the results each graph gave at export. A backend must reproduce them before it is used."""

from collections.abc import Iterator, Mapping

import numpy as np
import safetensors.numpy

from edgecaps.core.arrays import Floats, Ints, Pixels
from edgecaps.core.errors import BackendError
from edgecaps.core.model.cards import Card
from edgecaps.core.model.folder import SELF_CHECK, ModelFolder, graph_name
from edgecaps.runtime.backends.base import Backend

INPUTS = "inputs"
_LARGEST_ERROR = {"fp32": 0.002, "fp16": 0.02, "int8": 0.03}
"""For any one value, beyond what the graph's own rounding explains."""
_MEAN_ERROR_SHARE = 0.2
"""Rounding moves a few values far and most of them hardly at all, so the mean over an input is held more tightly."""
_ROUNDING_FACTOR = 1.5
"""Two sound implementations round independently, and so differ by about √2 times what each differs from FP32."""


class SelfCheckError(BackendError):
    """The backend runs, and gives wrong results."""


def pack_self_check(card: Card, inputs: Pixels, outputs: Mapping[str, Floats]) -> bytes:
    """Return the content of the self-check file. `outputs` are by graph file name."""
    expected = {name: card.as_scores(output).astype(np.float16) for name, output in outputs.items()}
    return safetensors.numpy.save({INPUTS: np.ascontiguousarray(inputs), **expected})


def self_check(backend: Backend, folder: ModelFolder[Card], graph: str) -> None:
    """Raise SelfCheckError unless every row of every batch size gives the stored result."""
    stored = safetensors.numpy.load(folder.read(SELF_CHECK))
    inputs, expected = stored[INPUTS], stored[graph].astype(np.float32)
    in_use = folder.card.values_in_use(expected)

    def errors(scores: Floats, rows: Ints) -> Floats:
        """Return the largest and the mean error (2, row)."""
        gaps = np.where(in_use[rows], np.abs(scores - expected[rows]), 0).reshape(len(rows), -1)
        return np.stack([gaps.max(1), gaps.sum(1) / in_use[rows].reshape(len(rows), -1).sum(1)])

    rounding = errors(stored[graph_name("fp32")], np.arange(len(inputs))).max(1)
    allowed = _LARGEST_ERROR[backend.precision] * np.array([1, _MEAN_ERROR_SHARE]) + _ROUNDING_FACTOR * rounding
    for rows in _batches(len(inputs), backend.batch_sizes):
        found = errors(folder.card.as_scores(backend.run(inputs[rows])), rows)
        for measure, row in np.argwhere(~(found <= allowed[:, None])):
            raise SelfCheckError(
                f"{backend} failed its self-check: in row {row} of a batch of {len(rows)}, scores for {folder.path} "
                f"are off by {('up to', 'an average of')[measure]} {found[measure, row]:.3f}, where "
                f"{allowed[measure]:.3f} is allowed. Its results cannot be trusted on this machine. "
                "Use another --precision or --backend, and report this with the output of `edgecaps doctor`."
            )


def _batches(inputs: int, sizes: tuple[int, ...]) -> Iterator[Ints]:
    """Yield full batches of each size, since a GPU runs other kernels for each. Shuffling shows mixed-up rows."""
    rng = np.random.default_rng(0)
    for size in sizes:
        count = -(-inputs // size) * size
        yield from rng.permutation(np.arange(count) % inputs).reshape(-1, size)
