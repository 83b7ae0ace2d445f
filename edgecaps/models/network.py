"""One PyTorch module for every architecture."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgecaps.core.errors import ModelError
from edgecaps.core.model.architecture import (
    INPUT,
    Architecture,
    CapsuleHead,
    Conv,
    LinearHead,
)
from edgecaps.models import fourier
from edgecaps.models.capsules import ClassCapsules


class ConvBlock(nn.Module):
    def __init__(self, inputs: int, layer: Conv) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            inputs, layer.channels, layer.kernel, layer.stride, layer.padding, bias=not layer.batch_norm
        )
        self.norm = nn.BatchNorm2d(layer.channels) if layer.batch_norm else nn.Identity()
        self.relu = layer.relu
        if not layer.batch_norm and layer.kernel > 1:
            # PyTorch's default shrinks the signal at each layer, and squash then squares what little is left.
            nn.init.kaiming_normal_(self.conv.weight, nonlinearity="relu" if layer.relu else "linear")

    def forward(self, maps: Tensor) -> Tensor:
        if fourier.is_faster(self.conv, maps):
            maps = fourier.convolve(maps, self.conv.weight, self.conv.bias, self.conv.stride[0])
        else:
            maps = self.conv(maps)
        result: Tensor = self.norm(maps)
        return result.relu_() if self.relu else result


class Network(nn.Module):
    """Takes BGR pixels (batch, height, width, 3) from 0 to 255, as the exported graphs do."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        if architecture.is_imported:
            raise ModelError(
                "An imported network is a graph, which PyTorch cannot run or train. Use --backend onnxruntime or "
                "tensorrt, or train it in your own code and import it again."
            )
        self.architecture = architecture
        shapes, head = architecture.shapes(), architecture.head
        self.layers = nn.ModuleDict(
            {
                layer.name: ConvBlock(sum(shapes[source][0] for source in layer.sources), layer)
                if isinstance(layer, Conv)
                else nn.MaxPool2d(layer.kernel)
                for layer in architecture.layers
            }
        )
        for parameter in self.layers.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        self.head: nn.Module = nn.Identity()
        if isinstance(head, CapsuleHead):
            self.head = ClassCapsules(architecture.features(), head)
        elif isinstance(head, LinearHead):
            self.head = nn.Linear(architecture.features(), head.classes)

    def normalise(self, pixels: Tensor) -> Tensor:
        pixels = pixels.float()
        if self.architecture.normalise == "scale":
            return pixels / 255
        if self.architecture.normalise == "sqrt":
            return (pixels / 255).sqrt()
        # The logarithm turns a change of light into an offset, which standardising then removes.
        logs = (pixels + self.architecture.log_offset).log()
        if self.architecture.normalise == "log_standardise":
            return functional.layer_norm(logs, pixels.shape[1:], eps=self.architecture.variance_floor)
        # Coloured light is another offset in each channel. Left in, it would count as contrast, and drown a dim sign.
        levels = logs.mean((1, 2), keepdim=True)
        pattern = functional.layer_norm(logs - levels, pixels.shape[1:], eps=self.architecture.variance_floor)
        hue = levels - levels.mean(3, keepdim=True)
        return pattern + hue

    def forward_features(self, pixels: Tensor) -> Tensor:
        """The last layer, as (batch, height, width, channel)."""
        maps = {INPUT: self.normalise(pixels).permute(0, 3, 1, 2)}
        for layer in self.architecture.layers:
            sources = [maps[source] for source in layer.sources]
            maps[layer.name] = self.layers[layer.name](torch.cat(sources, 1) if len(sources) > 1 else sources[0])
        return maps[self.architecture.layers[-1].name].permute(0, 2, 3, 1)

    def forward_head(self, features: Tensor) -> Tensor:
        """What the loss takes: capsule lengths, logits or box cells. Always FP32, since squares overflow in FP16."""
        with torch.autocast(features.device.type, enabled=False):
            features = features.float()
            result: Tensor = features if isinstance(self.head, nn.Identity) else self.head(features.flatten(1))
        return result

    def forward(self, pixels: Tensor) -> Tensor:
        """Class scores from 0 to 1, or a detector's cells."""
        result = self.forward_head(self.forward_features(pixels))
        return result.softmax(1) if isinstance(self.head, nn.Linear) else result
