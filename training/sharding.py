"""Lets Accelerate's FSDP shard the families' models."""

import os
from typing import Any

from accelerate import Accelerator
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy

from ..models.base.modeling_base import ConversationPreTrainedModel


def shard_by_layer(accelerator: Accelerator, model: nn.Module) -> None:
    """Has Accelerate shard each transformer layer as a unit and all else as one more, with weights in float32.

    Left to itself it gives the word embeddings a unit of their own, though the models read them from outside it, and
    rounds to bfloat16 the recurrent parts, which must not be. The trainer applies autocast instead, as under DDP.
    """
    plugin: Any = accelerator.state.fsdp_plugin
    if plugin.fsdp_version != 2:
        return
    plugin.mixed_precision_policy = MixedPrecisionPolicy()
    if "FSDP_TRANSFORMER_CLS_TO_WRAP" not in os.environ:
        # The plugin outlives a run, and the next stage has other layers or none.
        named = {name for part in model.modules() for name in getattr(part, "_no_split_modules", None) or ()}
        present = named & {type(part).__name__ for part in model.modules()}
        plugin.transformer_cls_names_to_wrap = sorted(name for name in present if not name.endswith("Embeddings"))
    if not any(isinstance(part, ConversationPreTrainedModel) for part in model.modules()):
        return
    prepare = accelerator.prepare

    def prepare_without_embeddings(*objects: Any, **kwargs: Any) -> Any:
        vars(model)["get_input_embeddings"] = lambda: None
        try:
            return prepare(*objects, **kwargs)
        finally:
            del vars(model)["get_input_embeddings"]

    accelerator.prepare = prepare_without_embeddings
