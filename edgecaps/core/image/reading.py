"""Finding and reading image files."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.files.secrets import looks_like_address
from edgecaps.core.image.orientation import EXIF_ORIENTATIONS, UPRIGHT

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm"}
    | {".tif", ".tiff", ".webp"}
)
_UNREADABLE_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".exr", ".heic", ".heif", ".jxl", ".nef", ".raw"})
"""These are listed as images too, so that each is reported and none is left out in silence."""
_TEXT_SUFFIXES = frozenset({".csv", ".html", ".json", ".jsonl", ".md", ".txt", ".xml", ".yaml", ".yml"})
_RECOGNISED_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "QOI", "TGA", "TIFF", "WEBP")
MAX_IMAGE_BYTES = 256 * 2**20
MAX_IMAGE_PIXELS = 2**27
_MID_GREY = 128


def is_hidden(path: Path) -> bool:
    """Whether an operating system or an archiver left this file or folder behind."""
    return path.name.startswith(".") or path.name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def natural_order(path: Path) -> list[str | int]:
    """Return a sort key under which frame2 comes before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def is_image(path: Path) -> bool:
    """Whether the file is an image by its suffix or, where that does not tell, by its content."""
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix in _UNREADABLE_SUFFIXES:
        return True
    if suffix in _TEXT_SUFFIXES or suffix in (".mjpeg", ".mjpg") or not path.is_file():
        return False
    try:
        with _opened(path):
            return True
    except (OSError, ValueError):
        return False


def list_images(folder: Path, recursive: bool = True, others: list[Path] | None = None) -> list[Path]:
    """Return the images in natural order. Files that are neither images nor text are appended to `others`."""
    found: list[Path] = []
    for path in sorted(folder.iterdir(), key=lambda path: natural_order(Path(path.name))):
        if is_hidden(path):
            continue
        if is_image(path):
            found.append(path)
        elif path.is_dir():
            if recursive and path.resolve() not in (folder.resolve(), *folder.resolve().parents):
                found += list_images(path, others=others)
        elif others is not None and path.suffix.lower() not in _TEXT_SUFFIXES:
            others.append(path)
    return found


def read_image(path: Path) -> Pixels:
    """Return the image as upright 8-bit BGR, whatever its depth, channels or EXIF orientation. Raises InputError."""
    data = _read_bytes(path)
    if data.startswith(b"\xff\xd8"):  # OpenCV turns a JPEG upright itself
        if _jpeg_is_cut_short(data):
            raise _damaged(path)
        return _decode(data, cv2.IMREAD_COLOR, path)
    if data.startswith((b"\x89PNG", b"RIFF")):  # whether OpenCV turns these depends on its version and its flags
        image = _decode(data, cv2.IMREAD_UNCHANGED, path)
        if b"eXIf" in data or b"EXIF" in data:
            image = EXIF_ORIENTATIONS.get(_exif_orientation(data), UPRIGHT).apply(image)
    elif data.startswith((b"P", b"BM", b"II", b"MM")):  # PPM and BMP have no orientation, and a TIFF's is applied
        image = _decode(data, cv2.IMREAD_UNCHANGED, path)
    else:
        image = _decode_with_pillow(data, path)
    return _to_bgr(image)


def image_size(path: Path) -> tuple[int, int]:
    """Return the upright width and height, from the header alone where that can be read. Raises InputError."""
    with suppress(OSError, ValueError), _opened(path) as image:
        if image.format != "PNG" or "exif" in image.info:  # Pillow would decode all of a PNG to look for more
            is_on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            return image.size[::-1] if is_on_its_side and image.format != "TIFF" else image.size
        return image.size
    height, width = read_image(path).shape[:2]
    return width, height


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_IMAGE_BYTES // 2**20} MB an image. Scale it down.")
        if path.suffix.lower() in _UNREADABLE_SUFFIXES:
            raise InputError(f"{path} is in a format that cannot be read. Convert it to PNG or JPEG.")
        return path.read_bytes()
    except OSError as error:
        if isinstance(error, FileNotFoundError) and looks_like_address(str(path)):
            raise InputError("An image's name is no file, and looks like an address. Download it first.") from None
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


@contextmanager
def _opened(file: Path | io.BytesIO) -> Iterator[Image.Image]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # we have our own limit on size, and damaged EXIF data only means none
        try:
            with Image.open(file, formats=_RECOGNISED_FORMATS) as image:
                yield image
        except (Image.DecompressionBombError, SyntaxError) as error:
            raise ValueError(str(error)) from error


def _exif_orientation(data: bytes) -> int:
    try:
        with _opened(io.BytesIO(data)) as image:
            return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (OSError, ValueError):
        return 1


def _decode_with_pillow(data: bytes, path: Path) -> Pixels:
    """Return BGRA, for the formats that only some builds of OpenCV have."""
    try:
        with _opened(io.BytesIO(data)) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise _too_large(path)
            return cv2.cvtColor(np.asarray(ImageOps.exif_transpose(image).convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    except (OSError, ValueError, RuntimeError) as error:
        raise _damaged(path) from error


def _to_bgr(image: Pixels) -> Pixels:
    """Lay what is transparent over grey."""
    if image.ndim == 2:
        return cv2.cvtColor(_to_8_bits(image), cv2.COLOR_GRAY2BGR)
    colours = _to_8_bits(image[..., :3])
    if image.shape[2] == 4 and image[..., 3].min() < image[..., 3].max():
        opacity = image[..., 3:].astype(np.float32) / image[..., 3].max()
        return np.asarray((colours * opacity + _MID_GREY * (1 - opacity)).round(), np.uint8)
    return np.ascontiguousarray(colours)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels. Scale it down.")


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is empty, cut short or not an image. Copy it again, or save it as PNG or JPEG.")


def _jpeg_is_cut_short(data: bytes) -> bool:
    """OpenCV 4 would fill the missing part in. The segments before the scan may hold a thumbnail's end marker."""
    at = 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xda", b"\xff"):
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return data.find(b"\xff\xd9", at) < 0


def _decode(data: bytes, flags: int, path: Path) -> Pixels:
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        too_large = image is not None and image.shape[0] * image.shape[1] > MAX_IMAGE_PIXELS
    except cv2.error as error:
        image, too_large = None, "MAX_IMAGE_" in str(error)  # OpenCV's own limit, which the command line sets to ours
    if too_large:
        raise _too_large(path)
    if image is None:
        raise _damaged(path)
    return image


def _to_8_bits(image: Pixels) -> Pixels:
    if image.dtype == np.uint8:
        return image
    peak = float(image.max())
    # Cameras store 10 or 12 bits in a 16-bit file without scaling them, and a plain shift would leave them black.
    full_scale = next((top for top in (1, 255, 1023, 4095) if peak <= top), 65535)
    scaled: Pixels = (np.nan_to_num(image.astype(np.float32)) * (255 / full_scale)).round().clip(0, 255)
    return scaled.astype(np.uint8)
