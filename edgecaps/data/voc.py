"""Photographs with Pascal VOC annotations, as a source of real crops."""

from pathlib import Path
from xml.etree import ElementTree

from edgecaps.core.arrays import Pixels
from edgecaps.core.catalogue import BY_LABEL, SignType
from edgecaps.core.crops import cut_box
from edgecaps.core.errors import InputError
from edgecaps.core.images import list_images, read_image

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_SMALLEST_PX = 16
"""A smaller sign cannot be read, and would only teach guessing."""


def voc_crops(folder: Path, margin: float) -> list[tuple[Pixels, SignType]]:
    """Return a crop of each object whose name is a label of the catalogue. Other objects are left out."""
    images = {path.stem: path for path in list_images(folder)} if folder.is_dir() else {}
    crops = []
    for path in sorted(folder.rglob("*.xml")):
        try:
            objects = [
                (BY_LABEL[name], [round(float(item.findtext(f"bndbox/{edge}", ""))) for edge in _EDGES])
                for item in ElementTree.parse(path).iter("object")
                if (name := item.findtext("name", "").strip().casefold()) in BY_LABEL
            ]
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"{path} is not a Pascal VOC annotation ({error}). Correct or remove it.") from error
        if objects and path.stem not in images:
            raise InputError(f"{folder} has no image named like {path.name}. Add it, or remove the annotation.")
        for sign, (x1, y1, x2, y2) in objects:
            if min(x2 - x1, y2 - y1) >= _SMALLEST_PX:
                crops.append((cut_box(read_image(images[path.stem]), (x1, y1, x2, y2), margin).copy(), sign))
    if not crops:
        raise InputError(
            f"{folder} has no Pascal VOC object named like a sign of the catalogue, such as 'speed limit 40'. "
            "Give another folder, or rename the objects."
        )
    return crops
