"""Pascal VOC: one XML file for each image."""

from pathlib import Path
from xml.etree import ElementTree

from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import list_images
from edgecaps.data.labels.base import Annotated, ImageIndex, Labelled, checked_box, files_under
from edgecaps.data.labels.splits import Split, in_split, part_named, parts_by_lists, parts_by_place

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_HEAD_BYTES = 512
_DEEPEST = 16
"""Sets are often nested by place and day. A bound keeps a link to a folder above from going on for ever."""
_LISTS = ("train", "val", "test", "trainval")


def voc_files(folder: Path) -> list[Path]:
    """Return the XML files, if any of them is an annotation."""
    files = files_under(folder, "xml", _DEEPEST)
    for path in files:
        with path.open("rb") as file:
            if b"<annotation" in file.read(_HEAD_BYTES):
                return files
    return []


def read_voc(folder: Path, split: Split) -> list[Annotated]:
    images = ImageIndex(list_images(folder))
    lists = [
        (path, part_named(path.stem))
        for path in files_under(folder, "txt", _DEEPEST)
        if path.parent.name.casefold() in ("main", "imagesets") and path.stem.casefold() in _LISTS
    ]
    listed = parts_by_lists(lists, images)
    annotated = {path: one for path in voc_files(folder) if (one := _read_file(path, images)) is not None}
    by_place = parts_by_place(path.parent.relative_to(folder) for path in annotated)
    parts = [listed.get(one.image, part) for one, part in zip(annotated.values(), by_place, strict=True)]
    return in_split(list(annotated.values()), parts, split, folder)


def _read_file(path: Path, images: ImageIndex) -> Annotated | None:
    """Return None for an XML file of another kind."""
    image = path
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "annotation":
            return None
        suffix = Path(root.findtext("filename", "").strip()).suffix
        image = images.find(path.with_name(path.stem + (suffix or path.suffix)), path)
        width, height = (round(_number(root, f"size/{side}", "0")) for side in ("width", "height"))
        objects = [
            Labelled(
                checked_box((_number(item, f"bndbox/{edge}") for edge in _EDGES), path),
                item.findtext("name", "").strip(),
                item.findtext("difficult", "0").strip().casefold() in ("1", "true"),
            )
            for item in root.iter("object")
        ]
    except (ElementTree.ParseError, ValueError, OverflowError) as error:
        return Annotated(image, [], fault=f"{path} is not a Pascal VOC annotation ({error}). Correct or remove it.")
    except InputError as error:
        return Annotated(image, [], fault=str(error))
    return Annotated(image, objects, (width, height) if width > 0 and height > 0 else None)


def _number(element: ElementTree.Element, name: str, default: str = "") -> float:
    return float((element.findtext(name) or default).replace(",", "."))
