"""COCO: one JSON file for each part of a set."""

from pathlib import Path, PureWindowsPath

from pydantic import BaseModel, ValidationError

from edgecaps.core.architecture import first_problem
from edgecaps.core.errors import InputError
from edgecaps.core.images import list_images
from edgecaps.core.tables import MAX_TABLE_BYTES, read_lines
from edgecaps.data.labels.base import Annotated, ImageIndex, Labelled, Split, checked_box, files_under, in_split


class _Image(BaseModel):
    id: int | str
    file_name: str


class _Category(BaseModel):
    id: int | str
    name: str


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: bool = False


class _Coco(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def coco_files(folder: Path) -> list[Path]:
    """Return the JSON files that speak of boxes or of image files. They may still be damaged."""
    small = (path for path in files_under(folder, "json") if path.stat().st_size <= MAX_TABLE_BYTES)
    return [path for path in small if any(key in path.read_bytes() for key in (b'"category_id"', b'"file_name"'))]


def read_coco(folder: Path, split: Split) -> list[Annotated]:
    files, images = coco_files(folder), ImageIndex(list_images(folder))
    annotated: dict[Path, Annotated] = {}
    for path in in_split(files, (path.relative_to(folder) for path in files), split):
        try:
            coco = _Coco.model_validate_json("\n".join(read_lines(path)))
        except ValidationError as error:
            problem = first_problem(error)
            raise InputError(
                f"{path} is not a COCO file of boxes ({problem}). Export it again, or move it away."
            ) from error
        names, by_id = {category.id: category.name for category in coco.categories}, {}
        for image in coco.images:
            named = Path(*PureWindowsPath(image.file_name).parts)
            found = images.find(named.stem, path.parent / named, path)
            if found in annotated:
                raise InputError(f"{found} is labelled twice, once in {path}. Keep one COCO file for each image.")
            by_id[image.id] = annotated[found] = Annotated(found, [])
        for item in coco.annotations:
            if item.image_id not in by_id or item.category_id not in names:
                raise InputError(
                    f"{path} has a box of image {item.image_id} and category {item.category_id}, and lists no such "
                    "image or category. Export it again."
                )
            x, y, width, height = item.bbox
            box = checked_box((x, y, x + width, y + height), f"{path}, image {item.image_id},")
            by_id[item.image_id].objects.append(Labelled(box, names[item.category_id], item.iscrowd))
    return list(annotated.values())
