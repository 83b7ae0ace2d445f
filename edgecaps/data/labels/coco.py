"""COCO: one JSON file for each part of a set."""

from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import MAX_TABLE_BYTES, read_lines
from edgecaps.core.image.reading import list_images
from edgecaps.core.model.architecture import first_problem
from edgecaps.data.labels.base import Annotated, ImageIndex, Labelled, checked_box, files_under
from edgecaps.data.labels.splits import Split, in_split, parts_by_place

_POLYGONS = TypeAdapter(list[list[float]])
_HEAD_BYTES = 2**20
"""This much of a file that is over the limit says whether it is meant as labels."""


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(BaseModel):
    id: int | str
    name: str


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    segmentation: Any = None
    iscrowd: bool = False

    def corners(self) -> tuple[float, float, float, float] | None:
        """Return None for an annotation with nothing in it, which some tools leave behind."""
        if self.bbox and any(self.bbox):
            x, y, width, height = self.bbox
            return x, y, x + width, y + height
        if not self.segmentation:
            return None
        polygons = _POLYGONS.validate_python(self.segmentation)
        xs = [x for polygon in polygons for x in polygon[::2]]
        ys = [y for polygon in polygons for y in polygon[1::2]]
        return (min(xs), min(ys), max(xs), max(ys)) if ys else None


class _Coco(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def coco_files(folder: Path) -> list[Path]:
    """Return the JSON files that speak of boxes or of image files. They may still be damaged, or too large."""
    return [path for path in files_under(folder, "json") if _is_of_boxes(path)]


def _is_of_boxes(path: Path) -> bool:
    with path.open("rb") as file:
        text = file.read(-1 if path.stat().st_size <= MAX_TABLE_BYTES else _HEAD_BYTES)
    return b'"category_id"' in text or (b'"file_name"' in text and b'"caption"' not in text)


def read_coco(folder: Path, split: Split) -> list[Annotated]:
    files = coco_files(folder)
    images = ImageIndex(list_images(folder))
    annotated: dict[Path, Annotated] = {}
    for path in in_split(files, parts_by_place(path.relative_to(folder) for path in files), split, folder):
        for one in _read_file(path, images):
            if annotated.setdefault(one.image, one) is not one:
                raise InputError(f"{one.image} is labelled twice, once in {path}. Keep one COCO file for each image.")
    return list(annotated.values())


def _read_file(path: Path, images: ImageIndex) -> list[Annotated]:
    try:
        coco = _Coco.model_validate_json("\n".join(read_lines(path)))
    except ValidationError as error:
        problem = first_problem(error)
        raise InputError(
            f"{path} is not a COCO file of boxes ({problem}). Export it again, or move it away."
        ) from error
    names = {category.id: category.name for category in coco.categories}
    by_id = {image.id: _without_objects(image, path, images) for image in coco.images}
    for item in coco.annotations:
        if item.image_id not in by_id or item.category_id not in names:
            raise InputError(
                f"{path} has a box of image {item.image_id} and category {item.category_id}, and lists no such "
                "image or category. Export it again."
            )
        one = by_id[item.image_id]
        place = f"{path}, image {one.image.name},"
        try:
            if (corners := item.corners()) is not None:
                one.objects.append(Labelled(checked_box(corners, place), names[item.category_id], item.iscrowd))
        except ValidationError:
            by_id[item.image_id] = one._replace(fault=f"{place} has a mask without a bbox. Export it with boxes.")
        except InputError as error:
            by_id[item.image_id] = one._replace(fault=str(error))
    return list(by_id.values())


def _without_objects(image: _Image, path: Path, images: ImageIndex) -> Annotated:
    named = path.parent / Path(*PureWindowsPath(image.file_name).parts)
    size = (round(image.width), round(image.height)) if image.width and image.height else None
    try:
        return Annotated(images.find(named, path), [], size)
    except InputError as error:
        return Annotated(named, [], fault=str(error))
