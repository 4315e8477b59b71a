"""Run in two processes: one gets long conversations, the other a single unlabelled turn.

Accelerate offers FSDP on accelerators only, so this shards with torch itself, layer by layer as Accelerate does.
"""

import copy
import sys
from pathlib import Path

import torch
from torch.distributed.fsdp import fully_shard
from torch.testing import assert_close

from compm import emotion_pipeline

sys.path.insert(0, str(Path(__file__).parents[1]))
from tiny import chat

BATCHES = [[chat(40), chat(3, seed=1)], [[{"speaker": "A", "text": "ok"}]]]


def with_ddp(model):
    return torch.nn.parallel.DistributedDataParallel(model)


def with_fsdp(model):
    mesh = torch.distributed.init_device_mesh("cpu", (2,))
    for module in model.modules():
        if type(module).__name__ in model._no_split_modules:
            fully_shard(module, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def gradients(model):
    found = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    return {name: grad.full_tensor() if hasattr(grad, "full_tensor") else grad for name, grad in found.items()}


torch.distributed.init_process_group("gloo")
assert torch.distributed.get_world_size() == 2
for folder in sys.argv[1:]:
    classify = emotion_pipeline(folder, device="cpu")
    inputs = [classify.processor(batch, label2id=classify.model.config.label2id) for batch in BATCHES]
    alone = copy.deepcopy(classify.model).train()
    (alone(**inputs[0]).loss / 2).backward()
    for wrap in (with_ddp, with_fsdp):
        model = copy.deepcopy(classify.model).train()
        wrapped = wrap(model)
        for _ in range(2):  # DDP reports a missing gradient only in the next step
            model.zero_grad()
            wrapped(**inputs[torch.distributed.get_rank()]).loss.backward()
        assert_close(gradients(model), gradients(alone), atol=1e-5, rtol=1e-4)
        if torch.distributed.get_rank() == 0:
            print("gradients agree", flush=True)
torch.distributed.destroy_process_group()
