"""Hard negative mining: what the detector in training takes for signs in its scenes, so that it sees those again."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import nn

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.model.architecture import BoxHead
from edgecaps.core.model.cells import decode_boxes, find_peaks, scores_of_cells
from edgecaps.data.backgrounds import clear_of_signs
from edgecaps.data.scenes import Scene

_KEPT_PER_SCENE = 12
_LOWEST_SCORE = 0.1
"""Below any threshold that a detector runs with."""
_RENEWED_SHARE = 0.2
"""Of the scenes, at each search. Searching them all would cost a third of an epoch."""
_ZOOMS = (0.7, 1.3)
_SMALLER_LEVEL_SHARE = 0.2
_BOX, _SCORE = slice(0, 4), 4


class HardNegatives:
    def __init__(self, scenes: Sequence[Scene], pictures_bgr: Sequence[Pixels], scale: float, head: BoxHead) -> None:
        """The pictures are the scenes, shrunk by `scale`."""
        self._scenes = scenes
        self._pictures = pictures_bgr
        self._scale = scale
        self._head = head
        self.found = torch.zeros(len(scenes), _KEPT_PER_SCENE, _SCORE + 1)
        """Boxes in the scenes' own pixels, with their scores. A checkpoint stores them."""
        self.searches = torch.zeros((), dtype=torch.int64)
        self._cumulative: Floats | None = None

    def pick(self, rng: np.random.Generator) -> tuple[int, Floats] | None:
        """Return a scene's number and a box in it. The surer the network was of a box, the more often it comes."""
        found = self.found.numpy()
        if self._cumulative is None:
            self._cumulative = np.cumsum(found[..., _SCORE].ravel(), dtype=float)
        if not self._cumulative[-1]:
            return None
        at = int(np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1], side="right"))
        scene, place = divmod(at, _KEPT_PER_SCENE)
        return scene, found[scene, place, _BOX].astype(float)

    @torch.no_grad()
    def search(self, network: nn.Module) -> None:
        """Search some of the scenes anew, each at a random scale."""
        rng = np.random.default_rng(int(self.searches))
        self.searches += 1
        device = next(network.parameters()).device
        for at in np.flatnonzero(rng.random(len(self._scenes)) < _RENEWED_SHARE).tolist():
            zoom = rng.uniform(*_ZOOMS) / (3 if rng.random() < _SMALLER_LEVEL_SHARE else 1)
            picture = self._pictures[at]
            size = [
                self._head.stride_px * math.ceil(side * zoom / self._head.stride_px) for side in picture.shape[1::-1]
            ]
            level = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
            output = network(torch.from_numpy(level)[None].to(device))[0].cpu().numpy()
            cells, centres = find_peaks(output, self._head, _LOWEST_SCORE)
            boxes = decode_boxes(cells, centres, self._head.cell_px)
            boxes *= np.tile(np.divide(picture.shape[1::-1], size) / self._scale, 2)
            found = np.column_stack([boxes, scores_of_cells(cells)])[clear_of_signs(boxes, self._scenes[at])]
            surest = found[np.argsort(-found[:, _SCORE])[:_KEPT_PER_SCENE]]
            self.found[at] = 0
            self.found[at, : len(surest)] = torch.from_numpy(surest)
        self._cumulative = None
