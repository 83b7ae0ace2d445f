"""The training form of the network, as a reference. On a GPU it replays one CUDA graph for each batch size."""

import threading

import numpy as np
import torch
from torch import Tensor

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.cores import thread_count
from edgecaps.core.errors import BackendError
from edgecaps.core.model.folder import Precision
from edgecaps.models.network import Network
from edgecaps.runtime.backends.base import CPU, Backend


class TorchBackend(Backend):
    name = "torch"

    def __init__(self, network: Network, precision: Precision, threads: int | None = None) -> None:
        if precision == "int8":
            raise BackendError("The torch backend has no int8. Use --precision fp32 or fp16, or another backend.")
        super().__init__(network.architecture, precision)
        if threads:
            torch.set_num_threads(thread_count(threads))
        if not (on_gpu := torch.cuda.is_available()):
            self.batch_sizes = network.architecture.head.cpu_batch_sizes
        self.device = torch.cuda.get_device_name() if on_gpu else CPU
        self._network = network.to("cuda" if on_gpu else "cpu").eval()
        self._lock = threading.Lock()
        self._graphs = {size: self._capture(size) for size in self.batch_sizes if on_gpu}

    @torch.no_grad()
    def _forward(self, pixels: Tensor) -> Tensor:
        # Autocast's cache of halved weights would be freed from under a captured graph.
        with torch.autocast(pixels.device.type, torch.float16, enabled=self.precision == "fp16", cache_enabled=False):
            result: Tensor = self._network(pixels)
        return result

    def _capture(self, size: int) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        pixels = torch.zeros((size, *self.input_shape), dtype=torch.uint8, device="cuda")
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # TF32 is not FP32
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):  # libraries allocate on first use, which a capture forbids
                for _ in range(3):
                    self._forward(pixels)
            torch.cuda.current_stream().wait_stream(side)
            with torch.cuda.graph(graph):
                return graph, pixels, self._forward(pixels)

    def _run(self, batch_bgr: Pixels) -> Floats:
        batch = torch.from_numpy(np.array(batch_bgr))
        if not self._graphs:
            return self._forward(batch).numpy()
        graph, pixels, result = self._graphs[min(size for size in self._graphs if size >= len(batch))]
        with self._lock:
            pixels[: len(batch)].copy_(batch)
            graph.replay()
            return result[: len(batch)].cpu().numpy()

    def _release(self) -> None:
        self._graphs.clear()
