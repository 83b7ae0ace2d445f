import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from edgecaps.core.errors import InputError
from edgecaps.core.image import reading as images
from edgecaps.core.image.reading import list_images, read_image
from tests.support import STOP, crop, edgecaps, save

SIGN = crop(STOP)[:, :56]
GREY = cv2.cvtColor(SIGN, cv2.COLOR_BGR2GRAY)


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("SCHILD Straße 标志.PNG", SIGN, SIGN),
        ("plain.ppm", SIGN, SIGN),
        ("grey.pgm", GREY, np.dstack([GREY] * 3)),
        ("opaque.png", cv2.cvtColor(SIGN, cv2.COLOR_BGR2BGRA), SIGN),
        ("deep.png", SIGN.astype(np.uint16) * 257, SIGN),
        ("deep.ppm", SIGN.astype(np.uint16) * 257, SIGN),
        ("deep_alpha.png", cv2.cvtColor(SIGN, cv2.COLOR_BGR2BGRA).astype(np.uint16) * 257, SIGN),
        ("twelve_bits.tiff", (SIGN * (4095 / 255)).round().astype(np.uint16), SIGN),
    ],
)
def test_every_depth_and_layout_reads_as_8_bit_bgr(tmp_path, name, stored, expected):
    np.testing.assert_array_equal(read_image(save(tmp_path / name, stored)), expected, strict=True)


def test_colours_hidden_under_transparency_do_not_show(tmp_path):
    stored = cv2.cvtColor(SIGN, cv2.COLOR_BGR2BGRA)
    stored[:10] = (255, 0, 255, 0)
    image = read_image(save(tmp_path / "cut_out.png", stored))
    assert (image[:10] == 128).all()
    np.testing.assert_array_equal(image[10:], SIGN[10:])


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
def test_exif_orientation_is_applied(tmp_path, file_format):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(SIGN[..., ::-1])).save(buffer, file_format, exif=exif, quality=98, subsampling=0)
    (path := tmp_path / f"turned.{file_format}").write_bytes(buffer.getvalue())
    assert np.abs(read_image(path).astype(int) - SIGN).mean() < 3


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".ppm"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_file_cut_short_is_refused_by_name(tmp_path, suffix, kept):
    path = save(tmp_path / f"sign{suffix}", SIGN)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"sign{suffix} is empty, cut short"):
        read_image(path)


def test_an_image_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(InputError, match="over the limit"):
        read_image(save(tmp_path / "large.png", SIGN))


def test_listing_is_in_natural_order_without_stray_files_or_loops(tmp_path):
    for name in ("f10.JPG", "f2.png", "._f2.png", "__MACOSX/f1.png", "sub/a.png"):
        save(tmp_path / name, SIGN)
    (tmp_path / ".DS_Store").touch()
    (tmp_path / "sub" / "up").symlink_to(tmp_path)
    assert [str(path.relative_to(tmp_path)) for path in list_images(tmp_path)] == ["f2.png", "f10.JPG", "sub/a.png"]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        ("png", "RGBA"),
        ("png", "RGB"),
        ("png", "LA"),
        ("webp", "RGBA"),
        ("tiff", "RGBA"),
        ("jpg", "RGB"),
        ("avif", "RGBA"),
    ],
)
def test_every_exif_orientation_is_applied_once(tmp_path, suffix, mode, orientation):
    stored = np.full((32, 48, 4), (20, 20, 20, 255), np.uint8)
    stored[:16, :16, :3], stored[-1, 20, 3] = 240, 0
    image, exif = Image.fromarray(stored).convert(mode), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.info["exif"] = exif.tobytes()
    image.save(tmp_path / f"a.{suffix}", exif=image.info["exif"])
    expected = np.asarray(ImageOps.exif_transpose(image).convert("L"))
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}")[..., 1] > 180, expected > 180)


def test_no_image_in_a_folder_is_left_out_in_silence(tmp_path):
    sign = Image.fromarray(crop(STOP)[..., ::-1])
    for name, kind in (
        ("a.jfif", "JPEG"),
        ("b.AVIF", "AVIF"),
        ("c.gif", "GIF"),
        ("no suffix", "PNG"),
        ("d.dat", "PNG"),
    ):
        sign.save(tmp_path / name, kind)
    for name in ("phone.heic", "clip.mp4", "notes.txt"):
        (tmp_path / name).write_text("something else")
    for command in (("classify",), ("run", "--crops")):
        result = edgecaps(*command, tmp_path, status=1)
        assert result.stdout.count(": stop (") == 5
        assert ("phone.heic" in result.stderr, "clip.mp4" in result.stderr, "notes" in result.stderr) == (
            True,
            True,
            False,
        )
    assert ": stop (" in edgecaps("run", "--crops", tmp_path / "d.dat").stdout


def test_a_line_break_in_a_name_forges_no_line_of_output(tmp_path):
    save(tmp_path / "a\nb.png: speed limit 120 (0.99)\nc.png", crop(STOP))
    assert len(edgecaps("classify", tmp_path).stdout.splitlines()) == 1
