"""Your own capsule network, from a PyTorch module to gated INT8 graphs and TensorRT engines.

    python own_network.py CROPS

CROPS holds a folder of images for each class. It needs the `train` extra. Engines are built where TensorRT is.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch

import edgecaps

SIDE = 28


def squash(vectors):
    squared = vectors.square().sum(-1, keepdim=True)
    return vectors * squared / (1 + squared) / (squared + 1e-8).sqrt()


class CapsNet(torch.nn.Module):
    """Nothing in it knows of edgecaps."""

    def __init__(self, classes):
        super().__init__()
        self.first = torch.nn.Conv2d(3, 32, 9)
        self.primary = torch.nn.Conv2d(32, 64, 9, stride=2)
        self.weight = torch.nn.Parameter(0.05 * torch.randn(288, classes, 16, 8))

    def forward(self, images):
        maps = self.primary(self.first(images).relu())
        capsules = squash(maps.permute(0, 2, 3, 1).reshape(len(images), -1, 8))
        votes = torch.einsum("ijvp,bip->bijv", self.weight, capsules)
        logits = torch.zeros_like(votes[..., :1])
        for _ in range(3):
            parents = squash((logits.softmax(2) * votes).sum(1, keepdim=True))
            logits = logits + (votes * parents).sum(-1, keepdim=True)
        return parents[:, 0].norm(dim=-1)


def trained_on(paths, labels):
    """This takes the place of your own training code."""
    crops_rgb = np.stack([cv2.resize(cv2.imread(str(path)), (SIDE, SIDE))[..., ::-1] for path in paths])
    images = (torch.from_numpy(crops_rgb).permute(0, 3, 1, 2) / 255 - 0.35) / 0.25
    wanted = torch.eye(len(labels))[[labels.index(path.parent.name) for path in paths]]
    torch.manual_seed(0)
    network = CapsNet(len(labels))
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    for rows in torch.randint(len(paths), (100, 16)):
        optimiser.zero_grad()
        (network(images[rows]) - 0.9 * wanted[rows]).square().sum(1).mean().backward()
        optimiser.step()
    return network


crops = Path(sys.argv[1])
paths = sorted(crops.glob("*/*"))
labels = sorted({path.parent.name for path in paths})
network = trained_on(paths, labels)

imported = edgecaps.import_model(network, "mine", input_hw=(SIDE, SIDE), labels=labels, mean=0.35, std=0.25)
print(*imported.notes)
exported = edgecaps.export_model("mine", fp16=True, int8=True, data=crops)
print(*exported.engines)
with edgecaps.Classifier.load("mine", precision="int8") as classifier:
    print("The last crop shows:", classifier.classify([cv2.imread(str(paths[-1]))])[0].label)
