"""What a training run may draw on besides its labelled crops and scenes."""

from dataclasses import dataclass
from pathlib import Path

from edgecaps.core.arrays import Pixels
from edgecaps.core.model.catalogue import CATALOGUE, SignType
from edgecaps.data.artwork import Artwork
from edgecaps.data.drawn.designs import Designer
from edgecaps.data.drawn.photograph import CANVAS_PX
from edgecaps.data.drawn.typefaces import Typefaces
from edgecaps.data.scene_crops import crops_of
from edgecaps.data.scenes import find_scenes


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
