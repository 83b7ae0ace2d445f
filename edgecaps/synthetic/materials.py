"""What a training run may draw on besides its labelled crops and scenes."""

from dataclasses import dataclass
from pathlib import Path

from edgecaps.core.arrays import Pixels
from edgecaps.core.model.catalogue import CATALOGUE, SignType
from edgecaps.data.scene_crops import crops_of
from edgecaps.data.scenes import find_scenes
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
        scenes = find_scenes(self.photographs, split="train") if self.photographs else []
        return [(crop, CATALOGUE[class_id]) for _, _, crop, class_id in crops_of(scenes)]
