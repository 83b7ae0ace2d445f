"""The processes that train together: one, or as many as `torchrun` started."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn

from edgecaps.core.errors import TrainingError
from edgecaps.core.files.whole import sha256
from edgecaps.machine.info import cpu_features

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes the model folder, so machines need no shared disk."""
        return self.rank == 0

    @property
    def uses_bfloat16(self) -> bool:
        """Only where there are instructions for it. Emulated, it is several times slower than FP32."""
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return "avx512_bf16" in cpu_features()  # every CPU with AMX has these too

    def __str__(self) -> str:
        return f"{self.device} in {'bfloat16' if self.uses_bfloat16 else 'FP32'}"

    def from_leader(self, make: Callable[[], T]) -> T | None:
        box = [make() if self.leads else None]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def gather(self, mine: Tensor) -> Tensor:
        """Return every process's vector, one after the other."""
        if self.size == 1:
            return mine
        parts = [torch.empty_like(mine) for _ in range(self.size)]
        distributed.all_gather(parts, mine)
        return torch.cat(parts)

    def share(self, network: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(network) if self.size > 1 else network

    def agree(self, network: nn.Module) -> None:
        """Give every process the leader's BatchNorm statistics, and check that their weights never parted."""
        if self.size == 1:
            return
        for buffer in network.buffers():
            distributed.broadcast(buffer, 0)
        mine = sha256(b"".join(value.cpu().numpy().tobytes() for value in network.state_dict().values()))
        if self.from_leader(lambda: mine) != mine:
            raise TrainingError(
                f"Process {self.rank} ended with other weights than process 0. "
                "Check that all machines run the same versions."
            )


@contextmanager
def join_process_group() -> Iterator[ProcessGroup]:
    cuda = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if cuda else torch.device("cpu")
    if cuda:
        torch.cuda.set_device(device)
        torch.backends.cudnn.deterministic = True
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(device)
        return
    distributed.init_process_group("nccl" if cuda else "gloo")
    try:
        yield ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
