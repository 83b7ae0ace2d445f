"""What an export of a stored model keeps, mends and makes anew."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import cast

import safetensors.numpy

from edgecaps.calib.ranges import Method
from edgecaps.core.errors import InputError, ModelError
from edgecaps.core.image.frame_format import FrameFormat
from edgecaps.core.model.cards import Card, ClassifierCard
from edgecaps.core.model.folder import (
    BUILT_IN,
    CALIBRATION,
    CARD,
    COMPANIONS,
    GRAPH_PRECISIONS,
    SELF_CHECK,
    WEIGHTS,
    ModelFolder,
    Precision,
    graph_name,
    open_folder,
)
from edgecaps.core.model.folder_writing import locked, refuse_stray_files
from edgecaps.export.exporter import Export
from edgecaps.export.frames import add_frame_graphs
from edgecaps.export.handover import add_labels, write_triton_repository
from edgecaps.export.samples import samples_for
from edgecaps.runtime.backends.self_check import self_check

log = logging.getLogger(__name__)


def export_folder(
    model: Path | None,
    output: Path,
    precisions: Sequence[Precision],
    data: Path | None = None,
    method: Method | None = None,
    before_writing: Callable[[Export[Card]], None] = lambda export: None,
    frames: Sequence[FrameFormat] = (),
    names: Path | None = None,
    threshold: float | None = None,
) -> list[Export[Card]]:
    """Export a model and those stored with it, and return the exports in that order.

    Nothing is written until all have passed their gates and `before_writing`. Exports to one folder take turns.
    The frame graphs that `output` has are made again along with those in `frames`, so that none is ever stale.
    """
    with locked(output):
        source = open_folder(model)  # only now, since it may be the folder that another export has just written
        exports = {output: prepare_export(source, output, precisions, data, method, names, threshold)}
        for name in COMPANIONS:
            if (source.path / name).exists():
                exports[output / name] = prepare_export(open_folder(source.path / name), output / name, precisions)
        if isinstance(source.card, ClassifierCard):
            _add_hand_over(cast(Export[ClassifierCard], exports[output]), exports, output, frames)
        elif frames:
            raise InputError(f"{source.path} holds a detector alone. --frame needs a classifier's folder as --model.")
        for export in exports.values():
            before_writing(export)
        # The classifier comes last. Without its own detector it would run with the built-in one, and not say so.
        for path, export in reversed(exports.items()):
            written = export.write(path)
        if isinstance(written.card, ClassifierCard):
            write_triton_repository(ModelFolder(written.path, written.card))
    return list(exports.values())


def _add_hand_over(
    classifier: Export[ClassifierCard],
    exports: Mapping[Path, Export[Card]],
    output: Path,
    frames: Sequence[FrameFormat],
) -> None:
    """Add the labels and the frame graphs. A companion that is not being exported is the one that `run` would use."""
    earlier = open_folder(output).card if (output / CARD).exists() else None
    add_labels(classifier, output, earlier)
    formats = sorted({*frames, *map(FrameFormat.parse, getattr(earlier, "frames", ()))})
    companions = []
    for path in (output / name for name in COMPANIONS if formats):
        if (export := exports.get(path)) is None:
            folder = open_folder(path if path.exists() else BUILT_IN / path.name)
            export = Export(folder.card, {name: folder.read(name) for name in folder.card.files}, ())
        companions.append(export)
    classifier.card = classifier.card.model_copy(update={"frames": tuple(map(str, formats))})
    of_streams = {format.for_streams() for format in formats if format.width % 2 == format.height % 2 == 0}
    for format in (*formats, *sorted(of_streams)):
        add_frame_graphs(format, classifier, *companions)


def prepare_export(
    source: ModelFolder[Card],
    output: Path,
    precisions: Sequence[Precision],
    data: Path | None = None,
    method: Method | None = None,
    names: Path | None = None,
    threshold: float | None = None,
) -> Export[Card]:
    """Make and gate the FP32 graph and those asked for. The other graphs of `output` and `source` stay."""
    earlier = _earlier_export(source, output)
    files = {WEIGHTS: source.read(WEIGHTS)}
    wanted = set(precisions)
    for name, precision in GRAPH_PRECISIONS.items():
        owner = earlier if earlier is not None and earlier.has(name) else source
        if owner.has(name) and precision not in ("fp32", *precisions):
            # The source's INT8 graphs do not go with other ranges that the output has.
            ranges = {folder.card.files.get(CALIBRATION) for folder in (owner, earlier or owner)} - {None}
            if (precision == "int8" and len(ranges) > 1) or (graph := _read_if_sound(owner, name)) is None:
                wanted.add(precision)
            else:
                files[name] = graph
    recalibrates = data is not None and "int8" in precisions
    if not recalibrates and (holder := _holder_of_ranges(source, earlier, "int8" in wanted)) is not None:
        files[CALIBRATION] = holder.read(CALIBRATION)
    elif not recalibrates and "int8" in wanted:
        raise ModelError(f"The model in {source.path} carries no INT8 ranges. Add --data with crops to calibrate on.")

    samples = samples_for(source.card)
    calibration_samples, gating = (None, [samples.drawn()]) if data is None else samples.real(data, names)
    export: Export[Card] = Export(_new_card(source, earlier, precisions, threshold), files, gating)
    _add_fp32(export, source)
    if "fp16" in wanted:
        export.add_fp16()
    if "int8" in wanted:
        if recalibrates and calibration_samples is not None:
            export.calibrate(calibration_samples, method)
        export.add_int8()
    return export


def _new_card(
    source: ModelFolder[Card], earlier: ModelFolder[Card] | None, asked: Sequence[Precision], threshold: float | None
) -> Card:
    """The output keeps its own threshold, and remembers what it has been asked for."""
    exported = set(asked)
    if earlier is not None:
        its_graphs = {precision for name, precision in GRAPH_PRECISIONS.items() if earlier.has(name)}
        exported |= set(earlier.card.exported or its_graphs)
    kept = (earlier or source).card
    changes = {"accuracy": source.card.accuracy | kept.accuracy, "exported": tuple(sorted(exported - {"fp32"}))}
    card = source.card.model_copy(update=changes | kept.model_dump(include={"threshold", "trained_threshold"}))
    if threshold is None:
        return card
    if isinstance(card, ClassifierCard):
        return card.with_threshold(threshold)
    return card.model_copy(update={"threshold": threshold})


def _earlier_export(source: ModelFolder[Card], output: Path) -> ModelFolder[Card] | None:
    refuse_stray_files(output)
    if not (output / CARD).exists():
        return None
    earlier = open_folder(output)
    if earlier.card.files.get(WEIGHTS) not in (None, source.card.files.get(WEIGHTS)):
        raise ModelError(f"{output} holds another model, which would be lost. Choose another -o folder, or delete it.")
    return earlier if earlier.has(WEIGHTS) else None


def _read_if_sound(folder: ModelFolder[Card], name: str) -> bytes | None:
    try:
        return folder.read(name)
    except ModelError:
        log.warning("%s in %s is missing or damaged, and is made again from the weights.", name, folder.path)
        return None


def _holder_of_ranges(
    source: ModelFolder[Card], earlier: ModelFolder[Card] | None, makes_int8: bool
) -> ModelFolder[Card] | None:
    """The output's own ranges stay, unless they are only a copy of those inside the package."""
    if earlier is None or not earlier.has(CALIBRATION):
        return source if source.has(CALIBRATION) else None
    ranges = earlier.card.files[CALIBRATION]
    if ranges == source.card.files.get(CALIBRATION):
        return source
    stock = {open_folder(path).card.files[CALIBRATION] for path in (BUILT_IN, *map(BUILT_IN.joinpath, COMPANIONS))}
    if makes_int8 and ranges in stock and source.has(CALIBRATION):
        return source
    log.info("Keeping the INT8 ranges that %s has. --int8 with --data gives new ones.", earlier.path)
    return earlier


def _add_fp32(export: Export[Card], source: ModelFolder[Card]) -> None:
    """Gate the new graph against the stored one or, if that is damaged, check it against the stored results."""
    name = graph_name("fp32")
    if (stored := _read_if_sound(source, name)) is not None:
        export.add_fp32(stored)
        return
    export.add_fp32(None)
    if (results := _read_if_sound(source, SELF_CHECK)) is not None and name in safetensors.numpy.load(results):
        self_check(export.backend(export.files[name]), source, name)
