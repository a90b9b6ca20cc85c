"""The processes that `torchrun` starts. A lone process is a group of one."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from safetensors.torch import load, save
from torch import Tensor, distributed, nn


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates and writes."""
        return self.rank == 0

    def averaging(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over the ranks."""
        if self.count == 1:
            return module
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)

    def total(self, values: Sequence[float]) -> list[float]:
        if self.count == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(tensor)
        return tensor.tolist()

    def from_leader(self, values: Sequence[float]) -> list[float]:
        return self.total([value if self.leads else 0 for value in values])

    def gather(self, tensors: Mapping[str, Tensor]) -> list[Mapping[str, Tensor]]:
        """Every rank's tensors. They travel as safetensors: torch's own helper would unpickle."""
        if self.count == 1:
            return [tensors]
        payload = save({name: each.cpu().contiguous() for name, each in tensors.items()})
        sizes = self.total([len(payload) * (rank == self.rank) for rank in range(self.count)])
        gathered: list[Mapping[str, Tensor]] = []
        for rank, size in enumerate(sizes):
            buffer = bytearray(payload if rank == self.rank else int(size))
            distributed.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), rank)
            gathered.append(load(bytes(buffer)))
        return gathered


@contextmanager
def joined_ranks(device: str) -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Ranks()
        return
    on_cuda = device.partition(":")[0] in ("auto", "cuda") and torch.cuda.is_available()
    if on_cuda:
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_cuda else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
