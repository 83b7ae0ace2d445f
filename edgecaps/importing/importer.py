"""`edgecaps import`"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from edgecaps.core.arguments import checks_arguments
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import GateError, ModelError
from edgecaps.core.model.cards import ClassifierCard, Meaning
from edgecaps.core.model.folder import CARD, WEIGHTS, graph_name
from edgecaps.core.model.folder_writing import locked, refuse_stray_files
from edgecaps.export.exporter import Export
from edgecaps.export.samples import CropSamples, Samples
from edgecaps.importing import notes
from edgecaps.importing.inputs import Scaling
from edgecaps.importing.labels import class_ids_for, labels_in_order
from edgecaps.importing.originals.base import Original
from edgecaps.importing.originals.module import from_module
from edgecaps.importing.originals.onnx_file import from_file
from edgecaps.importing.rewriting import Rewritten, rewrite
from edgecaps.importing.scores import SAME_SCORE, USUAL_THRESHOLD, OutputKind, Scoring, fitting_threshold
from edgecaps.importing.sibling_convolutions import join_siblings
from edgecaps.importing.static_graph import StaticGraph
from edgecaps.synthetic.photograph import drawn_crops

_COMPARED_CROPS = 200
_TRIAL_BATCH = 8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportResult:
    """What `import_model` wrote."""

    path: Path
    """The model folder."""
    routing_replaced: bool
    """Whether its votes, weighted sums or agreements were written again as matrix products."""
    largest_difference: float
    """The most by which any score differed from the original's."""
    notes: tuple[str, ...]
    """What was sped up, what was not and why, and any bug that was found."""


@checks_arguments
def import_model(
    network: Any,
    output: Path | str,
    *,
    labels: Sequence[str] | Mapping[int, str] | Path | str,
    input_hw: tuple[int, int] | None = None,
    mean: float | Sequence[float] = 0.0,
    std: float | Sequence[float] = 1.0,
    gives: OutputKind | None = None,
    data: Path | str | None = None,
) -> ImportResult:
    """Make a model folder of your own classifier, with or without capsules. It gives the same scores to 1e-4.

    Args:
        network: A `torch.nn.Module`, or the path of an ONNX file. It takes float images in RGB or grey,
            and gives scores, logits or class capsules, alone or first in a tuple.
        output: The folder to make.
        labels: One for each class: a list, a dict by position, or a file. Those that name our signs get their meaning.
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
    labels = labels_in_order(labels)
    class_ids = class_ids_for(labels)
    _refuse_a_used_folder(output)
    is_file = isinstance(network, str | Path)
    with nullcontext(from_file(Path(network), input_hw)) if is_file else from_module(network, input_hw) as original:
        form = original.form
        scaling = Scaling.of(mean, std, form.channels)
        source = StaticGraph(original.model, form.shape)
        joined = join_siblings(source)

        def card_for(rewritten: Rewritten) -> ClassifierCard:
            return ClassifierCard(
                architecture=rewritten.architecture,
                class_ids=class_ids,
                labels=tuple(labels),
                meanings=tuple(map(Meaning.of_label, labels)),
                threshold=USUAL_THRESHOLD,
            )

        # Drawn signs show what the network gives. Its card then says which other crops suit it.
        trial = drawn_crops(1, form.hw)[0]
        trial_outputs = _outputs(original, scaling, trial)
        scoring = Scoring.of(trial_outputs, len(labels), gives)
        card = card_for(rewrite(source, form, scaling, scoring, rewrites_products=True))
        calibration, gating = _samples(card, None if data is None else Path(data))
        sample = gating[0].inputs[:: -(-len(gating[0].inputs) // _COMPARED_CROPS)]
        crops = np.concatenate([trial, sample])
        outputs = np.concatenate([trial_outputs, _outputs(original, scaling, sample)])
        batch_notes = _on_batches(original, scaling, trial)
    scoring = Scoring.of(outputs, len(labels), gives)
    expected = scoring.scores(outputs)

    rejected_difference = None
    for rewrites_products in (True, False):
        rewritten = rewrite(source, form, scaling, scoring, rewrites_products=rewrites_products)
        export = Export(card_for(rewritten), {WEIGHTS: safetensors.numpy.save(rewritten.weights)}, gating)
        export.add_fp32(None)
        graph = export.files[graph_name("fp32")]
        difference = float(np.abs(export.backend(graph).run(crops) - expected).max())
        if difference <= SAME_SCORE:
            break
        rejected_difference = difference
    else:
        raise GateError(
            f"The import's scores differ from the network's by {difference:.2g}, where {SAME_SCORE:g} is allowed. "
            "Nothing was written. Check that the network gives the same answer twice, works in float32, and passes "
            "nothing through NumPy on the way to its first output."
        )

    sample_scores = expected[len(trial) :]
    if (threshold := fitting_threshold(sample_scores)) != USUAL_THRESHOLD:
        export.card = export.card.with_threshold(threshold)
    warnings = notes.on_scores(export.card, scoring, sample_scores, "drawn signs" if data is None else "your crops")
    said = [*notes.on_rewriting(rewritten, joined, rejected_difference), notes.on_time(graph, crops[0])]
    said += warnings + batch_notes
    if notes.SHARED_ROUTING in said:
        log.warning(notes.SHARED_ROUTING)
    export.card = export.card.model_copy(update={"training": {"imported": {"gives": scoring.kind, "notes": said}}})
    export.calibrate(calibration, method="minmax" if data is None else None)
    with locked(output):
        _refuse_a_used_folder(output)
        export.write(output)
    is_replaced = rewritten.vote_products + rewritten.routing_products > 0
    return ImportResult(output, is_replaced, difference, tuple(said))


def _refuse_a_used_folder(output: Path) -> None:
    refuse_stray_files(output)
    if (output / CARD).exists():
        raise ModelError(f"{output} already holds a model. Choose another folder, or delete that one first.")


def _outputs(original: Original, scaling: Scaling, crops_bgr: Pixels) -> Floats:
    """Return the original's output for each crop alone."""
    copies = original.form.copies
    outputs = []
    for image in scaling.apply(crops_bgr, original.form):
        output = original.run(np.repeat(image[None], copies, axis=0))
        outputs.append(np.squeeze(output if copies == 1 else output[0]))
    return np.stack(outputs)


def _samples(card: ClassifierCard, data: Path | None) -> tuple[Samples, list[Samples]]:
    """Return the crops to calibrate on, and those to compare on."""
    if data is not None:
        return CropSamples(card).real(data)
    crops = drawn_crops(8, card.architecture.input_hw, seed=1)[0]
    return Samples(f"{len(crops)} drawn signs", crops), [CropSamples(card).drawn()]


def _on_batches(original: Original, scaling: Scaling, crops_bgr: Pixels) -> list[str]:
    """Return a note if the original's answers depend on the rest of a batch, or if that cannot be tried."""
    count = _TRIAL_BATCH if original.takes_any_batch else original.form.copies
    if count == 1:
        return [notes.BATCH_NOT_CHECKED]
    crops_bgr = crops_bgr[np.arange(count) * 7 % len(crops_bgr)]  # signs of unlike kinds
    alone = _outputs(original, scaling, crops_bgr)
    try:
        together = original.run(scaling.apply(crops_bgr, original.form)).reshape(alone.shape)
    except Exception:  # the user's own code, which may take only one image
        return [notes.BATCH_NOT_CHECKED]
    is_shared = np.abs(together - alone).max() > SAME_SCORE * np.abs(alone).max()
    return [notes.SHARED_ROUTING] if is_shared else []
