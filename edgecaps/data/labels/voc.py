"""Pascal VOC: one XML file for each image."""

from pathlib import Path
from xml.etree import ElementTree

from edgecaps.core.errors import InputError
from edgecaps.core.images import list_images
from edgecaps.data.labels.base import Annotated, ImageIndex, Labelled, Split, checked_box, files_under, in_split

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_HEAD_BYTES = 512


def voc_files(folder: Path) -> list[Path]:
    """Return the XML files, if any of them is an annotation."""
    files = files_under(folder, "xml")
    for path in files:
        with path.open("rb") as file:
            if b"<annotation" in file.read(_HEAD_BYTES):
                return files
    return []


def read_voc(folder: Path, split: Split) -> list[Annotated]:
    files, images, annotated = voc_files(folder), ImageIndex(list_images(folder)), []
    for path in in_split(files, (path.parent.relative_to(folder) for path in files), split):
        try:
            root = ElementTree.parse(path).getroot()
            objects = [
                Labelled(
                    checked_box(
                        (float(item.findtext(f"bndbox/{edge}", "").replace(",", ".")) for edge in _EDGES), path
                    ),
                    item.findtext("name", "").strip(),
                    item.findtext("difficult", "0").strip().casefold() in ("1", "true"),
                )
                for item in root.iter("object")
            ]
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"{path} is not a Pascal VOC annotation ({error}). Correct or remove it.") from error
        if root.tag == "annotation":
            annotated.append(Annotated(images.find(path.stem, path, path), objects))
    return annotated
