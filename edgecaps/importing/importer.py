"""`edgecaps import`"""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from edgecaps.core.arguments import checks_arguments
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import GateError, InputError, ModelError
from edgecaps.core.model.cards import ClassifierCard, Meaning
from edgecaps.core.model.folder import CARD, WEIGHTS, graph_name
from edgecaps.core.model.folder_writing import locked, refuse_stray_files
from edgecaps.export.exporter import Export
from edgecaps.export.samples import CropSamples, Samples
from edgecaps.importing.labels import class_ids_for, read_labels
from edgecaps.importing.rewriting import OutputKind, Scaling, rewrite
from edgecaps.importing.routing_match import NoMatchError, Routing, find_routing
from edgecaps.importing.sources import Original, from_file, from_module
from edgecaps.importing.static_graph import StaticGraph
from edgecaps.synthetic.photograph import drawn_crops

SAME_SCORE = 1e-4
"""No score of the imported network may differ from the original's by more."""
_THRESHOLD = 0.5
_LUMA_OF_BGR = (0.114, 0.587, 0.299)
_COMPARED_CROPS, _TRIAL_BATCH = 200, 8
_SHARED_ROUTING = (
    "Its answers depend on the other images of a batch. That is a known bug in public capsule code, where the routing "
    "logits are shared across the batch. The import gives the answers that it gives for one image at a time."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportResult:
    """What `import_model` wrote."""

    path: Path
    """The model folder."""
    routing_replaced: bool
    """Whether our routing has taken the place of the network's own."""
    largest_difference: float
    """The most by which any score differed from the original's."""
    notes: tuple[str, ...]
    """What was sped up, what was not and why, and any bug that was found."""


@checks_arguments
def import_model(
    network: Any,
    output: Path | str,
    *,
    labels: Sequence[str] | Path | str,
    input_hw: tuple[int, int] | None = None,
    mean: float | Sequence[float] = 0.0,
    std: float | Sequence[float] = 1.0,
    gives: OutputKind | None = None,
    data: Path | str | None = None,
) -> ImportResult:
    """Make a model folder of your own classifier, with or without capsules. It gives the same scores to 1e-4.

    Args:
        network: A `torch.nn.Module`, or the path of an ONNX file. It takes float (batch, 3, height, width) in RGB,
            and gives scores, logits or class capsules, alone or first in a tuple.
        output: The folder to make.
        labels: One for each class, or a file of them. Those that name our signs get their meaning.
        input_hw: The height and width that it takes, unless an ONNX file says.
        mean, std: Its input is (pixel / 255 - mean) / std. Each is one number, or one for red, green and blue.
        gives: "scores", "logits" or "capsules". Without it, that is told from the output's shape and values.
        data: Crops to compare and calibrate on. Without them, drawn signs serve.

    Raises:
        InputError: If the file, the labels or the scaling do not fit the network.
        ModelError: If the network cannot be made static, or the folder already holds a model.
        GateError: If the import would give other scores. Nothing is written.

    Examples:
        >>> result = edgecaps.import_model("network.onnx", "mine", labels=["stop", "give way"], mean=0.35, std=0.25)
        >>> result.largest_difference < 1e-4
        True
    """
    output = Path(output)
    labels = read_labels(Path(labels)) if isinstance(labels, str | Path) else list(map(str, labels))
    class_ids = class_ids_for(labels)
    _refuse_a_used_folder(output)
    is_file = isinstance(network, str | Path)
    with nullcontext(from_file(Path(network), input_hw)) if is_file else from_module(network, input_hw) as original:
        scaling = _scaling(mean, std, channels=original.input_shape[1])
        source = StaticGraph(original.model, original.input_shape)
        trial = drawn_crops(1, original.input_shape[2])[0]
        kind = _output_kind(_outputs(original, scaling, trial), len(labels), gives)
        routing, notes = _find_routing(source, len(labels))

        def export_with(routing: Routing | None) -> Export[ClassifierCard]:
            architecture, weights = rewrite(source, scaling, kind, len(labels), routing, "imported")
            meanings = tuple(map(Meaning.of_label, labels))
            card = ClassifierCard(
                architecture=architecture,
                class_ids=class_ids,
                labels=tuple(labels),
                meanings=meanings,
                threshold=_THRESHOLD,
            )
            return Export(card, {WEIGHTS: safetensors.numpy.save(weights)}, [])

        export = export_with(routing)
        calibration, gating = _samples(export.card, None if data is None else Path(data))
        crops = np.concatenate([trial, gating[0].inputs[:: -(-len(gating[0].inputs) // _COMPARED_CROPS)]])
        expected = _as_scores(_outputs(original, scaling, crops), kind)
        difference = _compare(export, gating, crops, expected)
        if routing is not None and not difference <= SAME_SCORE:
            routing, notes = None, [_kept(f"ours moved a score by {difference:.1g}")]
            export = export_with(None)
            difference = _compare(export, gating, crops, expected)
        if _shares_across_a_batch(original, scaling, trial):
            notes.append(_SHARED_ROUTING)
            log.warning(_SHARED_ROUTING)
    if not difference <= SAME_SCORE:
        raise GateError(
            f"The import's scores differ from the network's by {difference:.2g}, where {SAME_SCORE:g} is allowed. "
            "Nothing was written. Check that the network gives the same answer twice, and in float32."
        )
    export.card = export.card.model_copy(update={"training": {"imported": {"gives": kind, "notes": notes}}})
    export.calibrate(calibration, method="minmax" if data is None else None)
    with locked(output):
        _refuse_a_used_folder(output)
        export.write(output)
    return ImportResult(output, routing is not None, difference, tuple(notes))


def _refuse_a_used_folder(output: Path) -> None:
    refuse_stray_files(output)
    if (output / CARD).exists():
        raise ModelError(f"{output} already holds a model. Choose another folder, or delete that one first.")


def _scaling(mean: float | Sequence[float], std: float | Sequence[float], channels: int) -> Scaling:
    means, deviations = (np.atleast_1d(np.asarray(value, np.float64)) for value in (mean, std))
    are_shares = (np.abs(means) <= 1).all() and (deviations > 0).all() and np.isfinite(deviations).all()
    if {len(means), len(deviations)} - {1, channels} or not are_shares:
        raise InputError(
            f"The mean is {mean} and the std {std}. Give one number or {channels} for each, as in "
            "(pixel / 255 - mean) / std, so with a mean from 0 to 1."
        )
    mixing = np.eye(3)[::-1] if channels == 3 else np.array([_LUMA_OF_BGR]).T
    return Scaling((mixing / 255 / deviations).astype(np.float32), (-means / deviations).astype(np.float32))


def _inputs(scaling: Scaling, crops_bgr: Pixels) -> Floats:
    return np.ascontiguousarray((crops_bgr.astype(np.float32) @ scaling.matrix + scaling.offset).transpose(0, 3, 1, 2))


def _outputs(original: Original, scaling: Scaling, crops_bgr: Pixels) -> Floats:
    """Return the original's output for each crop alone, as (crop, value)."""
    copies = original.input_shape[0]
    batches = (np.repeat(image[None], copies, 0) for image in _inputs(scaling, crops_bgr))
    outputs = [original.run(batch) for batch in batches]
    return np.stack([(output if copies == 1 else output[0]).squeeze() for output in outputs])


def _output_kind(outputs: Floats, classes: int, given: OutputKind | None) -> OutputKind:
    if outputs.ndim not in (2, 3) or outputs.shape[1] != classes or not np.isfinite(outputs).all():
        raise InputError(
            f"There are {classes} labels, and the network's first output has the shape {outputs.shape[1:]} for an "
            "image. It must be finite, with a score, a logit or a capsule for each label."
        )
    are_scores = outputs.min() >= 0 and outputs.max() <= 1 + SAME_SCORE
    found: OutputKind = "capsules" if outputs.ndim == 3 else "scores" if are_scores else "logits"
    if given not in (None, found) and (found, given) != ("scores", "logits"):
        raise InputError(f"The network gives {found} by its shape and values, and not {given}. Leave out `gives`.")
    if found == "capsules" and np.linalg.norm(outputs, axis=2).max() > 1 + SAME_SCORE:
        raise InputError("The network's class capsules are longer than 1, so they are no scores. Squash them first.")
    return given or found


def _as_scores(outputs: Floats, kind: OutputKind) -> Floats:
    if kind == "capsules":
        return np.asarray(np.linalg.norm(outputs, axis=2))
    if kind == "scores":
        return outputs
    powers = np.exp(outputs - outputs.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def _find_routing(source: StaticGraph, classes: int) -> tuple[Routing | None, list[str]]:
    if (copies := source.shapes[source.input][0]) > 1:
        return None, [_kept(f"the file has a fixed batch of {copies}, which also costs {copies} times the work")]
    try:
        routing = find_routing(source, classes)
    except NoMatchError as reason:
        return None, [_kept(str(reason))]
    over = "capsules" if routing.shares_capsules else "classes"
    capsules = len(routing.weight)
    return routing, [
        f"Ours replaces its routing: {capsules} capsules, {routing.rounds} rounds, softmax over the {over}."
    ]


def _kept(reason: str) -> str:
    return (
        f"Its graph is kept as it is, and only its convolutions are sped up. No routing was replaced, since {reason}."
    )


def _samples(card: ClassifierCard, data: Path | None) -> tuple[Samples, list[Samples]]:
    if data is not None:
        return CropSamples(card).real(data)
    crops = drawn_crops(8, card.architecture.input_hw[0], seed=1)[0]
    return Samples(f"{len(crops)} drawn signs", crops), [CropSamples(card).drawn()]


def _compare(export: Export[ClassifierCard], gating: list[Samples], crops: Pixels, expected: Floats) -> float:
    export.gating = gating
    export.add_fp32(None)
    return float(np.abs(export.backend(export.files[graph_name("fp32")]).run(crops) - expected).max())


def _shares_across_a_batch(original: Original, scaling: Scaling, crops_bgr: Pixels) -> bool:
    count = _TRIAL_BATCH if original.takes_any_batch else original.input_shape[0]
    crops_bgr = crops_bgr[np.arange(count) * 7 % len(crops_bgr)]
    alone = _outputs(original, scaling, crops_bgr)
    try:
        together = original.run(_inputs(scaling, crops_bgr)).reshape(alone.shape)
    except Exception:  # the user's own code, which may take only one image
        return False
    return bool(np.abs(together - alone).max() > SAME_SCORE * np.abs(alone).max())
