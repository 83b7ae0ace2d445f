"""`edgecaps eval --against --html`"""

import collections
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgecaps.core.image.crops import cut_box, resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.evaluation.comparison import Case, Comparison
from edgecaps.reports.page import jpeg_url, write_page

_CONTEXT = 0.4
"""A box is shown with this much of its size around it."""
_CROP_PX = 128
_MOST_PICTURES = 600
"""Of each group. That keeps a page under about 10 MB."""


def write_comparison_page(path: Path, comparison: Comparison, subject: str, origins: Mapping[Path, str]) -> None:
    """`origins` name the crops that were cut out of scenes."""
    read = functools.lru_cache(maxsize=1)(read_image)

    def shown(case: Case) -> dict[str, Any]:
        image, place = read(case.path), origins.get(case.path, case.path.name)
        if case.box_xyxy is not None:
            image = cut_box(image, case.box_xyxy, _CONTEXT)
            place += f" at {case.box_xyxy[0]},{case.box_xyxy[1]}"
        return {"case": case, "place": place, "picture": jpeg_url(resize_crop(image, _CROP_PX))}

    both_wrong = [case for case in comparison.cases if not case.gain and case.new != case.truth]
    groups = (
        ("lost", "Only the old model is right", comparison.lost),
        ("gained", "Only the new model is right", comparison.gained),
        ("both", "Both are wrong", both_wrong),
    )
    write_page(
        path,
        "comparison.html",
        title="edgecaps comparison",
        subject=subject,
        comparison=comparison,
        groups=[
            {"key": key, "title": title, "count": len(cases), "shown": list(map(shown, cases[:_MOST_PICTURES]))}
            for key, title, cases in groups
        ],
        by_class=_by_class(comparison),
    )


def _by_class(comparison: Comparison) -> list[tuple[str, int, int]]:
    """Return the classes whose results differ, with their losses and gains, the greatest net loss first."""
    lost, gained = (
        collections.Counter(case.truth or f"false reports of {case.new or case.old}" for case in cases)
        for cases in (comparison.lost, comparison.gained)
    )
    labels = sorted(lost | gained, key=lambda label: (gained[label] - lost[label], label))
    return [(label, lost[label], gained[label]) for label in labels]
