"""`train_each.py` under FSDP on CPU processes. Accelerate offers FSDP on accelerators only, so that check is lifted."""

import runpy
from pathlib import Path

import torch
from accelerate.state import AcceleratorState, PartialState
from accelerate.utils import DistributedType

start, barrier = AcceleratorState.__init__, torch.distributed.barrier


def start_as_on_gpus(self, *args, **kwargs):
    if kwargs.get("fsdp_plugin") is not None and PartialState().distributed_type == DistributedType.MULTI_CPU:
        PartialState._shared_state["distributed_type"] = DistributedType.MULTI_GPU
    start(self, *args, **kwargs)


AcceleratorState.__init__ = start_as_on_gpus
torch.distributed.barrier = lambda *args, device_ids=None, **kwargs: barrier(*args, **kwargs)
runpy.run_path(str(Path(__file__).with_name("train_each.py")))
