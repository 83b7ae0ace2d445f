"""Finding and reading image files."""

import re
from pathlib import Path

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"})
MAX_IMAGE_BYTES = 256 * 2**20
MAX_IMAGE_PIXELS = 2**27
_MID_GREY = 128


def is_hidden(path: Path) -> bool:
    """Files and folders that an operating system or an archiver leaves behind."""
    return path.name.startswith(".") or path.name in ("__MACOSX", "@eaDir")


def natural_order(path: Path) -> list[str | int]:
    """A sort key under which frame2 comes before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def list_images(folder: Path, recursive: bool = True) -> list[Path]:
    found: list[Path] = []
    for path in sorted(folder.iterdir(), key=lambda path: natural_order(Path(path.name))):
        if is_hidden(path):
            continue
        if path.suffix.lower() in IMAGE_SUFFIXES:
            found.append(path)
        elif recursive and path.is_dir() and path.resolve() not in (folder.resolve(), *folder.resolve().parents):
            found += list_images(path)
    return found


def read_image(path: Path) -> Pixels:
    """8-bit BGR, upright, whatever the file's depth, channels or EXIF orientation."""
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_IMAGE_BYTES // 2**20} MB an image. Scale it down.")
        data = np.frombuffer(path.read_bytes(), np.uint8)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    # Only JPEG gets EXIF rotation from this flag; the other formats may hold alpha, which it would drop.
    is_jpeg = data[:2].tobytes() == b"\xff\xd8"
    if is_jpeg and _jpeg_is_cut_short(data.tobytes()):
        raise _damaged(path)
    image = _decode(data, cv2.IMREAD_COLOR if is_jpeg else cv2.IMREAD_UNCHANGED, path)
    if image.ndim == 3 and image.shape[2] == 4 and image[..., 3].min() < image[..., 3].max():
        opacity = image[..., 3:].astype(np.float32) / image[..., 3].max()
        return np.asarray((_to_8_bits(image[..., :3]) * opacity + _MID_GREY * (1 - opacity)).round(), np.uint8)
    if not is_jpeg and (image.shape[2:] != (3,) or data[:1].tobytes() != b"P"):  # PPM has no EXIF to apply
        image = _decode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH, path)
    return _to_8_bits(image)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is empty, cut short or not an image. Copy it again, or save it as PNG or JPEG.")


def _jpeg_is_cut_short(data: bytes) -> bool:
    """OpenCV 4 would fill the missing part in. The segments before the scan may hold a thumbnail's end marker."""
    at = 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xda", b"\xff"):
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return data.find(b"\xff\xd9", at) < 0


def _decode(data: Pixels, flags: int, path: Path) -> Pixels:
    try:
        image = cv2.imdecode(data, flags)
        too_large = image is not None and image.shape[0] * image.shape[1] > MAX_IMAGE_PIXELS
    except cv2.error as error:
        image, too_large = None, "MAX_IMAGE_" in str(error)  # OpenCV's own limit, which the command line sets to ours
    if too_large:
        raise InputError(f"{path} is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels. Scale it down.")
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
