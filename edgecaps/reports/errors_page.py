"""`edgecaps eval --html`"""

import warnings
from pathlib import Path

import cv2
import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from edgecaps.core.crops import resize_crop
from edgecaps.core.images import read_image
from edgecaps.evaluation.crops import CropResults
from edgecaps.reports.page import chart_style, data_url, png, write_page

_MISTAKES = 36
_MOST_NAMED_CLASSES = 70


def write_errors_page(path: Path, results: CropResults, backend: str) -> None:
    summary, labels = results.summary(), results.card.labels
    wrong = np.flatnonzero(results.truths != results.answers)
    mistakes = [
        {
            "picture": data_url(cv2.imencode(".png", resize_crop(read_image(results.paths[at]), 96))[1].tobytes()),
            "truth": labels[results.truths[at]],
            "answer": labels[results.answers[at]],
            "score": results.scores[at],
            "accepted": results.accepted[at],
            "file": results.paths[at].name,
        }
        for at in wrong[np.argsort(-results.scores[wrong])][:_MISTAKES]
    ]
    classes = [
        (row["label"], row["class_id"], row["images"], f"{row['top1']:.1%}")
        for row in sorted(summary["classes"], key=lambda row: row["top1"])
    ]
    with chart_style(), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph"
        )  # the chart's font lacks some scripts; the ids beside them still tell
        pictures = {"rejection": data_url(png(_rejection(results))), "confusion": data_url(png(_confusion(results)))}
    write_page(
        path,
        "errors.html",
        title="edgecaps evaluation",
        summary=summary,
        backend=backend,
        mistakes=mistakes,
        classes=classes,
        **pictures,
    )


def _rejection(results: CropResults) -> Figure:
    figure, thresholds = Figure((10, 3)), np.linspace(0, 0.95, 96)
    kept, mistaken = figure.subplots(1, 2)
    wrong = results.scores[results.truths != results.answers]
    kept.plot(thresholds, [(results.scores >= threshold).mean() * 100 for threshold in thresholds])
    mistaken.plot(thresholds, [(wrong >= threshold).sum() for threshold in thresholds], color="tab:red")
    for axes, label in ((kept, "% of images accepted"), (mistaken, "mistakes accepted")):
        axes.axvline(results.card.threshold, color="grey", linestyle=":")
        axes.set(xlabel="threshold (dotted: the model's)", ylabel=label)
    return figure


def _confusion(results: CropResults) -> Figure:
    card, figure = results.card, Figure((10, 8.4))
    size, axes = len(card.labels), figure.subplots()
    counts = np.bincount(results.truths * size + results.answers, minlength=size * size).reshape(size, size)
    figure.colorbar(
        axes.imshow(counts, cmap="viridis_r", norm=LogNorm(1, max(2, counts.max()))), label="images", shrink=0.6
    )
    axes.set(xlabel="read as", ylabel="true class")
    if size <= _MOST_NAMED_CLASSES:
        ids = list(map(str, card.class_ids))
        names = [n if label == n else f"{label[:36]}  {n}" for n, label in zip(ids, card.labels, strict=True)]
        axes.set_xticks(range(size), ids, fontsize=7, rotation=90)
        axes.set_yticks(range(size), names, fontsize=7, parse_math=False)  # users' text, dollar signs and all
    return figure
