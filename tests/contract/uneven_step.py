"""Run in two processes: one gets long conversations, the other a single unlabelled turn or one reply.

Accelerate offers FSDP on accelerators only, so this shards with torch itself, layer by layer as Accelerate does.
"""

import copy
import sys
from pathlib import Path

import torch
from torch.distributed.fsdp import fully_shard
from torch.testing import assert_close

from compm.data.conversation import as_conversation
from compm.pretrained.loading import open_pipeline
from compm.training.response.trainer import ReplyRows

sys.path.insert(0, str(Path(__file__).parents[1]))
from tiny import chat

BATCHES = [[chat(40), chat(3, seed=1)], [[{"speaker": "A", "text": "ok"}]]]


def batches(pipeline):
    processor, config = pipeline.processor, pipeline.model.config
    if pipeline.conversation_task == "emotion":
        return [processor(batch, label2id=config.label2id) for batch in BATCHES]
    collated = []
    for batch in ([chat(20), chat(3, seed=1)], [chat(2)]):
        rows = ReplyRows(list(map(as_conversation, batch)), processor, distractors=int(config.has_choice_head), seed=0)
        collated.append(rows.collate([rows[index] for index in range(len(rows))]))
        del collated[-1]["replies_per_row"]
    return collated


def with_ddp(model):
    return torch.nn.parallel.DistributedDataParallel(model)


def with_fsdp(model):
    mesh = torch.distributed.init_device_mesh("cpu", (2,))
    for module in model.modules():
        if type(module).__name__ in (model._no_split_modules or ()):
            fully_shard(module, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def gradients(model):
    found = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    return {name: grad.full_tensor() if hasattr(grad, "full_tensor") else grad for name, grad in found.items()}


torch.distributed.init_process_group("gloo")
assert torch.distributed.get_world_size() == 2
for folder in sys.argv[1:]:
    pipeline = open_pipeline(folder, device="cpu")
    inputs = batches(pipeline)
    alone = copy.deepcopy(pipeline.model).train()
    (sum(alone(**batch).loss for batch in inputs) / 2).backward()
    for wrap in (with_ddp, with_fsdp):
        model = copy.deepcopy(pipeline.model).train()
        wrapped = wrap(model)
        for _ in range(2):  # DDP reports a missing gradient only in the next step
            model.zero_grad()
            wrapped(**inputs[torch.distributed.get_rank()]).loss.backward()
        assert_close(gradients(model), gradients(alone), atol=1e-5, rtol=1e-4)
        if torch.distributed.get_rank() == 0:
            print("gradients agree", flush=True)
torch.distributed.destroy_process_group()
