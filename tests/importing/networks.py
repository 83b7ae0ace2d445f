"""One small capsule network in six spellings, such as people write, and a plain CNN."""

import torch
from torch import nn
from torch.nn import functional

SIDE, CLASSES, MAPS, TYPES, VALUES, CLASS_VALUES = 28, 6, 32, 8, 8, 16
CAPSULES = TYPES * 6 * 6


def squash(x, dim=-1, epsilon=1e-8):
    squared = (x**2).sum(dim, keepdim=True)
    return squared / (1 + squared) * x / torch.sqrt(squared + epsilon)


class Trunk(nn.Module):
    def __init__(self, *weight_shape, classes=CLASSES, maps=MAPS):
        super().__init__()
        self.classes = classes
        self.first = nn.Conv2d(3, maps, 9)
        self.second = nn.Conv2d(maps, TYPES * VALUES, 9, stride=2)
        self.weight = nn.Parameter(0.05 * torch.randn(weight_shape))

    def maps(self, images):
        return self.second(functional.relu(self.first(images)))

    def primary(self, images):
        """(batch, capsule, value), with each capsule's values at one position."""
        maps = self.maps(images).view(len(images), TYPES, VALUES, -1)
        return squash(maps.transpose(2, 3).reshape(len(images), -1, VALUES))


class Broadcast(Trunk):
    """A broadcast matmul, which gives lengths. Its arguments make routings that are not quite the usual one."""

    def __init__(self, classes=CLASSES, maps=MAPS, rounds=3, sharpness=1.0, keeps_logits=True, epsilon=1e-8):
        super().__init__(CAPSULES, classes, CLASS_VALUES, VALUES, classes=classes, maps=maps)
        self.rounds, self.sharpness, self.keeps_logits, self.epsilon = rounds, sharpness, keeps_logits, epsilon

    def forward(self, images):
        votes = (self.weight @ self.primary(images)[:, :, None, :, None]).squeeze(-1)
        logits = torch.zeros(len(images), CAPSULES, self.classes, 1)
        for _ in range(self.rounds):
            couplings = functional.softmax(self.sharpness * logits, dim=2)
            parents = squash((couplings * votes).sum(1, keepdim=True), epsilon=self.epsilon)
            logits = logits * float(self.keeps_logits) + (votes * parents).sum(-1, keepdim=True)
        return parents.squeeze(1).norm(dim=-1)


class Einsum(Trunk):
    """Two rounds in einsum, on capsules that are cut from the flat maps. It gives the class capsules."""

    def __init__(self, classes=CLASSES, maps=MAPS):
        super().__init__(classes, CAPSULES, VALUES, CLASS_VALUES, classes=classes, maps=maps)
        self.rounds = 2

    def forward(self, images):
        votes = torch.einsum("bip,jipv->bjiv", squash(self.maps(images).view(len(images), -1, VALUES)), self.weight)
        parents = squash(votes.sum(2) / self.classes)
        couplings = torch.einsum("bjiv,bjv->bji", votes, parents).softmax(1)
        return squash(torch.einsum("bji,bjiv->bjv", couplings, votes))


class ConvolutionLoop(Trunk):
    """A convolution for each value of a capsule, classes before the batch, and a softmax over the capsules."""

    def __init__(self, classes=CLASSES, maps=MAPS):
        super().__init__(classes, CAPSULES, VALUES, CLASS_VALUES, classes=classes, maps=maps)
        self.second = nn.ModuleList(nn.Conv2d(maps, TYPES, 9, stride=2) for _ in range(VALUES))
        self.weight.data *= 30
        self.rounds = 3

    def forward(self, images):
        maps = functional.relu(self.first(images))
        primary = squash(torch.cat([conv(maps).view(len(images), -1, 1) for conv in self.second], -1), epsilon=0)
        votes = primary[None, :, :, None, :] @ self.weight[:, None]
        logits = torch.zeros_like(votes)
        for number in range(self.rounds):
            parents = squash((logits.softmax(2) * votes).sum(2, keepdim=True), epsilon=0)
            if number < self.rounds - 1:
                logits = logits + (votes * parents).sum(-1, keepdim=True)
        return (parents[:, :, 0, 0].transpose(0, 1) ** 2).sum(-1) ** 0.5


class WithDecoder(Trunk):
    """Tiled copies, detached votes, and a decoder that takes the labels in training."""

    def __init__(self, classes=CLASSES, maps=MAPS):
        super().__init__(1, CAPSULES, classes, CLASS_VALUES, VALUES, classes=classes, maps=maps)
        self.decoder = nn.Sequential(nn.Linear(classes * CLASS_VALUES, 32), nn.ReLU(), nn.Linear(32, 3 * SIDE * SIDE))
        self.rounds = 3

    def forward(self, images, labels=None):
        primary = torch.stack([self.primary(images)] * self.classes, 2).unsqueeze(4)
        votes = torch.matmul(self.weight.repeat(len(images), 1, 1, 1, 1), primary)
        fixed = votes.detach()
        logits = images.new_zeros(len(images), CAPSULES, self.classes, 1, 1)
        for _ in range(self.rounds - 1):
            parents = squash((logits.softmax(2) * fixed).sum(1, keepdim=True), dim=3)
            logits = logits + fixed.transpose(3, 4) @ parents.expand(-1, CAPSULES, -1, -1, -1)
        capsules = squash((logits.softmax(2) * votes).sum(1), dim=2)
        chosen = capsules.norm(dim=2).squeeze(-1).argmax(1) if labels is None else labels
        return capsules, self.decoder((capsules * torch.eye(self.classes)[chosen][..., None, None]).flatten(1))


class LinearPerClass(Trunk):
    """A linear layer for each class, shared by all capsules, with the values before the capsules and BatchNorm."""

    def __init__(self, classes=CLASSES, maps=MAPS):
        super().__init__(1, classes=classes, maps=maps)
        self.first = nn.Sequential(self.first, nn.BatchNorm2d(maps))
        self.voters = nn.ModuleList(nn.Conv1d(VALUES, CLASS_VALUES, 1, bias=False) for _ in range(classes))
        self.rounds = 3

    def forward(self, images):
        maps = self.maps(images).view(len(images), VALUES, -1)
        length = maps.norm(dim=1, keepdim=True)
        primary = maps * length / (1 + length * length)
        votes = torch.stack([voter.weight[..., 0] @ primary for voter in self.voters], 1) / 4
        logits = torch.zeros(len(images), self.classes, 1, CAPSULES)
        for _ in range(self.rounds):
            parents = squash(votes @ logits.softmax(1).transpose(2, 3), dim=2, epsilon=1e-7)
            logits = logits + parents.transpose(2, 3) @ votes
        return torch.sqrt((parents**2).sum((2, 3)) + 1e-7)


class ClassesLast(Trunk):
    """Multiply and sum, with the classes last, four rounds, and logits for cross-entropy."""

    def __init__(self, classes=CLASSES, maps=MAPS):
        super().__init__(CAPSULES, VALUES, CLASS_VALUES, classes, classes=classes, maps=maps)
        self.rounds = 4

    def forward(self, images):
        primary = squash(self.maps(images).permute(0, 2, 3, 1).reshape(len(images), -1, VALUES))
        votes = (primary[..., None, None] * self.weight).sum(2)
        logits = torch.zeros_like(votes[:, :, :1])
        for _ in range(self.rounds):
            parents = squash((votes * logits.softmax(-1)).sum(1, keepdim=True), dim=2)
            logits = logits + (votes * parents).sum(2, keepdim=True)
        return 8 * torch.linalg.vector_norm(parents[:, 0], dim=1) - 4


class SharedAcrossTheBatch(Broadcast):
    def forward(self, images):
        votes = (self.weight @ self.primary(images)[:, :, None, :, None]).squeeze(-1)
        logits = torch.zeros(1, CAPSULES, self.classes, 1)
        for _ in range(self.rounds):
            parents = squash((logits.softmax(2) * votes).sum(1, keepdim=True))
            logits = logits + (votes * parents).sum(-1, keepdim=True).mean(0, keepdim=True)
        return parents.squeeze(1).norm(dim=-1)


class EndsOnItsData(Broadcast):
    def forward(self, images):
        votes = (self.weight @ self.primary(images)[:, :, None, :, None]).squeeze(-1)
        parents = squash(votes.mean(1))
        while parents.norm() < 0.01:
            parents = parents * 2
        return parents


class PlainCnn(nn.Module):
    """With a residual sum, branches, grouped convolutions, pooling and dropout."""

    def __init__(self, classes=CLASSES):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.block = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, groups=4), nn.SiLU(), nn.Conv2d(16, 16, 1))
        self.left, self.right = nn.Conv2d(16, 8, 3, stride=2), nn.Conv2d(16, 8, 2, stride=2, dilation=2)
        self.end = nn.Sequential(
            nn.Conv2d(16, 24, 3), nn.LeakyReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout(0.1)
        )
        self.linear = nn.Linear(96, classes)

    def forward(self, images):
        maps = self.stem(images)
        maps = functional.relu(maps + self.block(maps))
        return self.linear(self.end(torch.cat([self.left(maps).relu(), self.right(maps)], 1))).log_softmax(1)


STYLES = (Broadcast, Einsum, ConvolutionLoop, WithDecoder, LinearPerClass, ClassesLast)
