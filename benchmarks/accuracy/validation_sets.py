"""The sets on which models may be chosen, each as scenes, with what its labels can tell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from edgecaps.core.arrays import Box
from edgecaps.core.files.tables import BOX_COLUMNS, parse_rows, read_lines
from edgecaps.core.image.reading import list_images
from edgecaps.core.model.catalogue import BY_LABEL, ENDS, LIMITS
from edgecaps.data.class_names import ClassNames
from edgecaps.data.scenes import UNCLEAR, Scene, find_scenes, hold_out, training_scenes
from edgecaps.evaluation.comparison import Report
from edgecaps.evaluation.matching import IOU, overlaps

RECIPES = Path(__file__).resolve().parents[2] / "recipes"
SICILY_COUNTED = {*range(10), *range(12, 16), 17, 32, *range(35, 41)}
"""Its other classes also cover signs that are not ours, such as a cattle warning under `animals`."""
SICILY_SMALLEST_PX = 20
SMALLEST_PX = 24
LOOSE_IOU = 0.4
"""The boxes of the other sets are drawn less carefully than GTSDB's."""
LABEL_COLUMNS = {"file": ("file",), **BOX_COLUMNS, "label": ("label",)}
_NUMBERED = {sign.class_id for sign in (*LIMITS, *ENDS)}


@dataclass(frozen=True)
class SceneSet:
    scenes: list[Scene]
    least_iou: float = LOOSE_IOU
    can_judge: Callable[[Report, Scene], bool] = lambda report, scene: True
    """Whether the labels can tell if a report is false."""


def scene_sets(data: Path) -> dict[str, SceneSet]:
    german = training_scenes(data / "GTSDB", "0-499", (), [RECIPES / "gtsdb-more-signs.csv"], ClassNames())
    return {
        "GTSDB, held out": SceneSet(hold_out(german)[1], IOU),
        "Sicily": SceneSet([_sure_signs(scene) for scene in sicilian_scenes(data / "Sicily")], can_judge=_is_on_a_sign),
        "India": SceneSet(listed_scenes(data / "India/limits.csv"), can_judge=_is_a_limit_or_end),
        "France": SceneSet(listed_scenes(data / "France/limits.csv"), can_judge=_is_a_limit_or_end),
        "Night": SceneSet(night_scenes(data / "Night/validate")),
        "Lettering": SceneSet([Scene(path) for path in held_out_lettering(data / "Lettering")]),
    }


def sicilian_scenes(folder: Path) -> list[Scene]:
    return find_scenes(folder, names=ClassNames.of(None, RECIPES / "sicily-names.csv"))


def night_scenes(folder: Path) -> list[Scene]:
    """Its table leaves out some true signs. Those that a model has since found count neither way."""
    scenes = {scene.path.name: scene for scene in listed_scenes(folder / "signs.csv", is_large=_is_wide_enough)}
    table = RECIPES / "night-validation-more-signs.csv"
    for row in parse_rows(read_lines(table), str(table), LABEL_COLUMNS):
        scenes[row.text("file")].ignored.append(tuple(round(row.number(edge)) for edge in BOX_COLUMNS))
    return list(scenes.values())


def held_out_lettering(folder: Path) -> list[Path]:
    """`recipes/shipped.sh` leaves out the photographs whose number ends in 0 or 5."""
    return [path for path in list_images(folder) if path.stem[-1] in "05"]


def is_large_and_upright(width: int, height: int) -> bool:
    return min(width, height) >= SMALLEST_PX and 0.5 <= width / height <= 1.5


def _is_wide_enough(width: int, height: int) -> bool:
    return width >= SMALLEST_PX


def listed_scenes(table: Path, is_large: Callable[[int, int], bool] = is_large_and_upright) -> list[Scene]:
    """Return the pictures beside a table of labels. Small signs are ignored, and one that is not ours is no sign."""
    scenes = {path.name: Scene(path) for path in list_images(table.parent)}
    for row in parse_rows(read_lines(table), str(table), LABEL_COLUMNS):
        x1, y1, x2, y2 = box = tuple(round(row.number(edge)) for edge in BOX_COLUMNS)
        scene, label = scenes[row.text("file")], row.text("label")
        if label in BY_LABEL and is_large(x2 - x1, y2 - y1):
            scene.signs[box] = BY_LABEL[label].class_id
        elif label in BY_LABEL or label == UNCLEAR:
            scene.ignored.append(box)
    return list(scenes.values())


def _sure_signs(scene: Scene) -> Scene:
    signs: dict[Box, int] = {
        box: class_id
        for box, class_id in scene.signs.items()
        if class_id in SICILY_COUNTED and box[2] - box[0] >= SICILY_SMALLEST_PX
    }
    return replace(scene, signs=signs)


def _is_on_a_sign(report: Report, scene: Scene) -> bool:
    return bool(overlaps(report[0], list(scene.signs)).max(initial=0) >= LOOSE_IOU)


def _is_a_limit_or_end(report: Report, scene: Scene) -> bool:
    return report[1] in _NUMBERED
