"""`edgecaps eval --html`"""

import collections
import warnings
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.evaluation.crops import CLASSIFIER_THRESHOLDS, CropResults
from edgecaps.reports.charts import chart_style, half_width_axes, png
from edgecaps.reports.page import data_url, refusal_words, write_page

GALLERY_PICTURES = 36
_CONFUSED_PAIRS = 15
_MOST_NAMED_CLASSES = 80


def write_errors_page(path: Path, results: CropResults, subject: str) -> None:
    summary, labels = results.as_json(), results.card.labels
    wrong = np.flatnonzero(results.truths != results.answers)
    mistakes = [
        {
            "picture": data_url(cv2.imencode(".png", resize_crop(read_image(results.paths[at]), 96))[1].tobytes()),
            "truth": labels[results.truths[at]],
            "answer": labels[results.answers[at]],
            "score": results.scores[at],
            "verdict": _verdict(results, at),
            "file": results.origins.get(results.paths[at]) or Path(*results.paths[at].parts[-2:]),
        }
        for at in wrong[np.argsort(-results.scores[wrong])][:GALLERY_PICTURES]
    ]
    classes = [
        (row["label"], row["class_id"], row["images"], f"{row['top1']:.1%}")
        for row in sorted(summary["classes"], key=lambda row: row["top1"])
    ]
    with chart_style(), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph"
        )  # the chart's font lacks some scripts; the ids beside them still tell
        figures = zip(("kept", "mistaken", "confusion"), (*_rejection(results), _confusion(results)), strict=True)
        pictures = {name: data_url(png(figure)) for name, figure in figures}
    pairs = collections.Counter(zip(results.truths[wrong].tolist(), results.answers[wrong].tolist(), strict=True))
    thresholds = [
        (f"{t:.2f}" + " (in use)" * (t == results.card.threshold), f"{share:.2%}", mistakes_kept)
        for t in sorted({*CLASSIFIER_THRESHOLDS, results.card.threshold})
        for share, mistakes_kept in [_at_threshold(results, t)]
    ]
    write_page(
        path,
        "errors.html",
        title="edgecaps evaluation",
        summary=summary,
        subject=subject,
        mistakes=mistakes,
        classes=classes,
        thresholds=thresholds,
        pairs=[(labels[truth], labels[answer], n) for (truth, answer), n in pairs.most_common(_CONFUSED_PAIRS)],
        **pictures,
    )


def _verdict(results: CropResults, at: int) -> str:
    reason = results.refusals[at]
    return "accepted" if reason is None else f"rejected: {refusal_words(reason, results.card)}"


def _at_threshold(results: CropResults, threshold: float) -> tuple[float, int]:
    """Return the share of the images that it accepts, and how many of those are mistakes."""
    accepted = results.accepted_at(threshold)
    return float(accepted.mean()), int((accepted & (results.truths != results.answers)).sum())


def _rejection(results: CropResults) -> list[Figure]:
    thresholds, kept, mistaken = np.linspace(0, 0.95, 96), half_width_axes(), half_width_axes()
    shares, mistakes = np.array([_at_threshold(results, threshold) for threshold in thresholds]).T
    kept.plot(thresholds, shares * 100)
    mistaken.plot(thresholds, mistakes, color="tab:red")
    for axes, label in ((kept, "% of images accepted"), (mistaken, "mistakes accepted")):
        axes.axvline(results.card.threshold, color="grey", linestyle=":")
        axes.set(xlabel="threshold (dotted: the model's)", ylabel=label)
    return [cast(Figure, axes.figure) for axes in (kept, mistaken)]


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
