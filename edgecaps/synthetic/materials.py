"""What a training run may draw on besides its labelled crops and scenes."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.crops import CROP_MARGIN, cut_box
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.catalogue import CATALOGUE, SignType
from edgecaps.data.scene_crops import crops_of
from edgecaps.data.scenes import Scene, find_scenes
from edgecaps.synthetic.drawing.artwork import Artwork
from edgecaps.synthetic.drawing.typefaces import Typefaces
from edgecaps.synthetic.photograph import CANVAS_PX
from edgecaps.synthetic.subjects.designs import Designer


@dataclass(frozen=True)
class Materials:
    artwork: Path | None = None
    fonts: tuple[Path, ...] = ()
    photographs: Path | None = None

    def designer(self) -> Designer:
        return Designer(Typefaces(self.fonts), Artwork(self.artwork, CANVAS_PX))

    def photograph_crops(self) -> list[tuple[Pixels, SignType]]:
        return sign_crops(self._photographed_scenes)

    def foreign_crops(self) -> list[Pixels]:
        """Return what the photographs label as none of our signs, such as pedestrian crossings."""
        return [
            cut_box(read_image(scene.path), box, CROP_MARGIN).copy()
            for scene in self._photographed_scenes
            for box in scene.not_ours
        ]

    @functools.cached_property
    def _photographed_scenes(self) -> list[Scene]:
        return find_scenes(self.photographs, split="train") if self.photographs else []


def sign_crops(scenes: Iterable[Scene]) -> list[tuple[Pixels, SignType]]:
    """Return the scenes' signs of the catalogue."""
    return [(crop, CATALOGUE[class_id]) for _, _, crop, class_id in crops_of(scenes) if class_id < len(CATALOGUE)]
