"""`edgecaps eval --html` on road scenes."""

from pathlib import Path

import cv2

from edgecaps.core.cards import ClassifierCard
from edgecaps.core.crops import cut_box, resize_crop
from edgecaps.core.images import read_image
from edgecaps.evaluation.scenes import Mistake, SceneResult
from edgecaps.reports.page import GALLERY_PICTURES, data_url, write_page

_CONTEXT = 0.6
"""A box is shown with this much of its size around it."""


def write_scenes_page(path: Path, result: SceneResult, card: ClassifierCard, backend: str) -> None:
    labels = dict(zip(card.class_ids, card.labels, strict=True))

    def picture(mistake: Mistake) -> dict[str, str]:
        frame, (x1, y1, x2, y2) = read_image(mistake.path), mistake.box_xyxy
        cv2.rectangle(frame, (x1 - 2, y1 - 2), (x2 + 1, y2 + 1), (0, 220, 255), 1 + (x2 - x1) // 60)
        crop = resize_crop(cut_box(frame, mistake.box_xyxy, _CONTEXT), 128)
        where = f"{mistake.path.name} at {x1},{y1}, {x2 - x1} px"
        return {
            "picture": data_url(cv2.imencode(".png", crop)[1].tobytes()),
            "label": labels[mistake.class_id],
            "where": where,
        }

    galleries = [
        {
            "title": title,
            "order": order,
            "count": len(found),
            "pictures": [picture(m) for m in found[:GALLERY_PICTURES]],
        }
        for title, order, found in (
            ("Misses", "The largest first.", result.misses),
            ("False alarms", "The surest first. A sign that has no label counts as one.", result.false_alarms),
        )
    ]
    rows = [
        (f"{t:.2f}" + " (in use)" * (t == card.threshold), f"{precision:.1%}", f"{recall:.1%}")
        for t, (precision, recall) in result.by_threshold.items()
    ]
    write_page(
        path,
        "scenes.html",
        title="edgecaps evaluation",
        result=result,
        backend=backend,
        galleries=galleries,
        thresholds=rows,
    )
