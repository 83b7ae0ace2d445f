"""Seeded drives, composed from photographs of signs that move in perspective over real scenes."""

import bisect
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.reading import list_images, read_image
from edgecaps.core.model.catalogue import BY_LABEL, CATALOGUE, GTSRB_CLASSES, SignType
from edgecaps.data.crop_sets import find_crops
from edgecaps.data.sampling import validation_mask
from edgecaps.data.scenes import Scene, find_scenes, hold_out
from edgecaps.evaluation.drives.truth import Truth
from edgecaps.synthetic.drawing.canvas import Canvas, paste
from edgecaps.synthetic.retouching import inside_border
from edgecaps.synthetic.subjects.signs import draw_sign

MORE_SIGNS = Path(__file__).resolve().parents[2] / "recipes/gtsdb-more-signs.csv"
SMALLEST_PHOTOGRAPH_PX = 56
FOCAL_WIDTHS, HORIZON_HEIGHTS = 0.95, 0.55
FARTHEST_M, NEAREST_M = 110.0, 3.0
SCENE_M, FADE_M, SCENE_ZOOM = 60.0, 6.0, 0.6
"""Each scene grows by `SCENE_ZOOM` over this stretch of road, and then fades into the next."""
TICK_S = 0.01
STOP_SHARE = 0.04
"""The chance that any ten seconds are spent standing."""


class Materials(NamedTuple):
    scenes: list[Scene]
    photographs: dict[SignType | None, list[Path]]
    """Under None are limits on weight, which are no sign of the catalogue."""


def find_materials(data: Path, validation: bool) -> Materials:
    """Training saw none of these. With `validation`, none is from a test set either."""
    crops = find_crops(data / "GTSRB", "train" if validation else "test")
    scenes = find_scenes(data / "GTSDB", "0-599", MORE_SIGNS)
    photographs: dict[SignType | None, list[Path]] = {}
    for at in np.flatnonzero(validation_mask(crops)) if validation else range(len(crops.paths)):
        if len(read_image(crops.paths[at])) >= SMALLEST_PHOTOGRAPH_PX:
            photographs.setdefault(CATALOGUE[crops.classes[at]], []).append(crops.paths[at])
    for path in list_images(data / "TT100K"):
        sign = BY_LABEL.get(path.parent.name.replace("pl", "speed limit "))
        is_wanted = (sign is not None and sign.class_id >= GTSRB_CLASSES) or path.parent.name.startswith("pm")
        if is_wanted and len(read_image(path)) >= SMALLEST_PHOTOGRAPH_PX:
            photographs.setdefault(sign, []).append(path)
    return Materials(hold_out(scenes[:500])[1] if validation else scenes[500:], photographs)


class Post(NamedTuple):
    along_m: float
    right_m: float
    up_m: float
    """Above the camera."""
    side_m: float
    art_bgra: Pixels
    sign: SignType | None


class ComposedDrive:
    """Limits on one side or both, ends, weight limits and other signs, with stops and lorries that have stickers."""

    def __init__(
        self, materials: Materials, seed: int, seconds: float, size: tuple[int, int], stop_share: float = STOP_SHARE
    ) -> None:
        self._materials, self._rng, self._seconds, self._size = materials, np.random.default_rng(seed), seconds, size
        rng, times_s = self._rng, np.arange(0, seconds + 1, TICK_S)
        knots_s = np.arange(0, seconds + 20, 10)
        speeds = np.clip(rng.uniform(12, 30) + np.cumsum(rng.normal(0, 2.5, len(knots_s))), 8, 36)
        for stop in np.flatnonzero(rng.random(len(knots_s) - 1) < stop_share):
            speeds[stop : stop + 2] = 0
        self._along_m = np.cumsum(np.interp(times_s, knots_s, speeds)) * TICK_S
        self._posts = sorted(self._make_posts(), key=lambda post: post.along_m)
        self._lorry_starts_s = [start for start in np.arange(20, seconds - 20, 40) if rng.random() < 0.3]
        self._stickers = [self._art(BY_LABEL[f"speed limit {kmh}"]) for kmh in (60, 80, 100)]
        self._scenes, self._pictures = rng.permutation(len(materials.scenes)), dict[int, Pixels]()

    def truth(self) -> Truth:
        passings = [(self._time_at(post.along_m), post.sign) for post in self._posts if post.sign is not None]
        limits = [
            (time_s, sign.kmh if sign.kind == "limit" else "unknown")
            for time_s, sign in passings
            if sign.kind != "other"
        ]
        return Truth([(time_s, sign.class_id) for time_s, sign in passings], list(dict.fromkeys(limits)))

    def frames(self, fps: float) -> Iterator[Pixels]:
        places_m = [post.along_m for post in self._posts]
        for time_s in np.arange(0, self._seconds, 1 / fps):
            along_m = float(
                np.interp(time_s / TICK_S, (at := int(time_s / TICK_S), at + 1), self._along_m[at : at + 2])
            )
            picture = self._background(along_m)
            first, last = (bisect.bisect(places_m, along_m + ahead) for ahead in (NEAREST_M, FARTHEST_M))
            for post in reversed(self._posts[first:last]):
                self._paste(picture, post.art_bgra, post.right_m, post.up_m, post.along_m - along_m, post.side_m, True)
            for start_s in self._lorry_starts_s:
                if 0 < (share := (time_s - start_s) / 18) < 1:  # we close up, follow, and fall back
                    self._lorry(picture, float(np.interp(share, (0, 0.3, 0.7, 1), (40, 9, 9, 45))))
            yield picture

    def _time_at(self, along_m: float) -> float:
        return float(np.searchsorted(self._along_m, along_m) * TICK_S)

    def _make_posts(self) -> Iterator[Post]:
        rng, signs = self._rng, list(self._materials.photographs)
        by_kind = {kind: [sign for sign in signs if sign and sign.kind == kind] for kind in ("limit", "end", "other")}
        time_s, last_m = 5.0, -np.inf
        while time_s < self._seconds - 4:
            along_m, time_s = self._along_m[int(time_s / TICK_S)] + 12, time_s + rng.uniform(5, 14)
            if along_m - last_m < 40 or self._time_at(along_m) > self._seconds - 3:
                continue
            kind = rng.choice(["limit", "end", "other", "weight"], p=[0.55, 0.1, 0.28, 0.07])
            sign = by_kind[kind][rng.integers(len(by_kind[kind]))] if kind in by_kind else None
            up_m, side_m, last_m = rng.uniform(0.6, 1.8), rng.uniform(0.6, 0.9), along_m
            for right_m in (rng.uniform(2.5, 5), rng.uniform(-7, -4.5))[: 2 if rng.random() < 0.3 else 1]:
                yield Post(along_m, right_m, up_m, side_m, self._art(sign), sign)

    def _art(self, sign: SignType | None) -> Pixels:
        """Return a photograph, cut to the sign's outline and exposed as a scene is."""
        paths, outline = self._materials.photographs[sign], Canvas(128)
        photograph = read_image(paths[self._rng.integers(len(paths))])
        if sign is not None and sign.class_id < GTSRB_CLASSES:  # TT100K's crops are tight, and would lose their ring
            photograph = inside_border(photograph)
        draw_sign(outline, sign or BY_LABEL["no vehicles"], self._rng)
        alpha = outline.image[..., 3:]
        gain = min(self._rng.uniform(110, 220) / np.percentile(photograph, 90), 4)
        colours = (cv2.resize(photograph, (128, 128)) * gain).clip(0, 255) * (alpha / 255)
        return np.dstack([colours.astype(np.uint8), alpha])

    def _background(self, along_m: float) -> Pixels:
        number, into_m = int(along_m // SCENE_M), along_m % SCENE_M
        picture = self._zoomed(number, into_m)
        if number and into_m < FADE_M:
            return cv2.addWeighted(
                picture, into_m / FADE_M, self._zoomed(number - 1, into_m + SCENE_M), 1 - into_m / FADE_M, 0
            )
        return picture

    def _zoomed(self, number: int, into_m: float) -> Pixels:
        if number not in self._pictures:
            scene = self._materials.scenes[self._scenes[number % len(self._scenes)]]
            image = read_image(scene.path)
            for x1, y1, x2, y2 in scene.signs:  # the scene's own signs are not in the table
                patch = image[max(y1 - 3, 0) : y2 + 3, max(x1 - 3, 0) : x2 + 3]
                patch[:] = cv2.resize(cv2.resize(patch, (2, 2), interpolation=cv2.INTER_AREA), patch.shape[1::-1])
            self._pictures = {key: kept for key, kept in self._pictures.items() if key == number - 1} | {number: image}
        image, lost = self._pictures[number], 1 - 1 / (1 + SCENE_ZOOM * into_m / SCENE_M)
        height, width = image.shape[:2]
        left, top = round(lost * width / 2), round(lost * height * HORIZON_HEIGHTS)
        return cv2.resize(image[top : top + round((1 - lost) * height), left : width - left], self._size)

    def _paste(
        self, picture: Pixels, art: Pixels, right_m: float, up_m: float, ahead_m: float, side_m: float, has_pole: bool
    ) -> None:
        (width, height), scale = self._size, FOCAL_WIDTHS * self._size[0] / ahead_m
        x, y, side = (
            round(width / 2 + right_m * scale),
            round(HORIZON_HEIGHTS * height - up_m * scale),
            round(side_m * scale),
        )
        if side >= 4 and -side < x < width + side:
            if has_pole:
                cv2.line(picture, (x, y), (x, y + round((up_m + 1.3) * scale)), (110, 110, 110), max(1, side // 12))
            paste(picture, cv2.resize(art, (side, side), interpolation=cv2.INTER_AREA), x - side // 2, y - side // 2)

    def _lorry(self, picture: Pixels, ahead_m: float) -> None:
        (width, height), scale = self._size, FOCAL_WIDTHS * self._size[0] / ahead_m
        corners = [
            (round(width / 2 + x * scale), round(HORIZON_HEIGHTS * height - up * scale))
            for x, up in ((-1.25, 2.2), (1.25, -1.2))
        ]
        cv2.rectangle(picture, *corners, (120, 122, 122), -1)
        for at, sticker in enumerate(self._stickers):
            self._paste(picture, sticker, -0.95 + 0.3 * at, -0.3, ahead_m, 0.23, False)
