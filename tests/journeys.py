"""A `Drive` whose networks are a script: signs along a straight road give their boxes by projection."""

import math
from typing import NamedTuple

import numpy as np

from edgecaps import Classifier, Drive, LimitEvent, Recogniser, Sign
from edgecaps.core.model.mountings import Mounting
from edgecaps.runtime.predictions import predictions_from_scores
from tests.support import scene

WIDTH, HEIGHT, FOV_DEG = 960, 540, 62
FOCAL_PX = WIDTH / 2 / math.tan(math.radians(FOV_DEG / 2))
PICTURE = scene([(14, 100, 100, 80)], (WIDTH, HEIGHT))


class Post(NamedTuple):
    label: str
    along_m: float
    right_m: float = 3.5
    up_m: float = 1.0
    width_m: float = 0.75
    zone: bool = False
    plate_kind: str | None = None
    aspect: float = 1.0
    speed_share: float = 0.0
    """A sticker moves at this share of our speed."""
    seen_until_m: float = 0.0
    score: float = 0.9


def limit(kmh, along_m, **more):
    return Post(f"speed limit {kmh}", along_m, **more)


def reading(card, label, score):
    scores = np.full((1, len(card.labels)), 0.02, np.float32)
    scores[0, card.labels.index(label)] = score
    return predictions_from_scores(scores, card)[0]


def sign_of(card, post, along_m):
    """The box that a post gives from that place, if any."""
    ahead_m = post.along_m - (1 - post.speed_share) * along_m
    if ahead_m <= max(post.seen_until_m, 1) or (size := FOCAL_PX * post.width_m / ahead_m) < 14:
        return None
    x, y = WIDTH / 2 + FOCAL_PX * post.right_m / ahead_m, HEIGHT / 2 - FOCAL_PX * post.up_m / ahead_m
    box = tuple(map(round, (x - size * post.aspect / 2, y - size / 2, x + size * post.aspect / 2, y + size / 2)))
    if min(box[0], box[1], WIDTH - box[2], HEIGHT - box[3]) < 0:
        return None
    prediction = reading(card, post.label, post.score)
    return Sign(box, prediction, None, 0.9, Mounting(post.zone, post.plate_kind))


class Script(Recogniser):
    def __init__(self, classifier: Classifier):
        super().__init__(classifier)
        self.signs = []

    def search(self, *_):
        return list(self.signs)


class Journey:
    def __init__(self, classifier, *posts, has_motion=True, fps=10, **options):
        self._script = Script(classifier)
        self.drive = Drive(recogniser=self._script, fov_deg=FOV_DEG, search="full", **options)
        self.posts = list(posts)
        self.has_motion, self.fps = has_motion, fps
        self.time_s = self.along_m = 0.0
        self.events = []
        self._frames = 0

    def go(self, seconds, kmh=54, yaw_dps=0.0, cameras=("front",), picture=None):
        """A camera's name may be a key to its own posts. One that is left out gives no frames."""
        card = self._script.classifier.card
        for _ in range(round(seconds * self.fps)):
            if self.has_motion:
                self.events += self.drive.move(self.time_s, kmh, yaw_dps)
            else:
                self.events += self.drive.move(self.time_s)
            for camera in cameras:
                posts = cameras[camera] if isinstance(cameras, dict) else self.posts
                self._script.signs = (
                    [sign for post in posts if (sign := sign_of(card, post, self.along_m))] if picture is None else []
                )
                self.events += self.drive.push(
                    self._picture() if picture is None else picture, self.time_s, camera=camera
                )
            self.time_s += 1 / self.fps
            self.along_m += kmh / 3.6 / self.fps
        return self

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def limits(self):
        """Each change, as its number or as the cause of there being none."""
        return [event.kmh or event.cause for event in self.of(LimitEvent) if event.cause != "start"]

    def _picture(self):
        self._frames += 1
        picture = PICTURE.copy()
        picture[0, 0] = self._frames % 256, self._frames // 256 % 256, 0
        return picture
