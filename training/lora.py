"""LoRA on a model's backbones."""

from collections.abc import Sequence

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from .arguments import TuningArguments


def with_lora(
    model: PreTrainedModel, encoders: Sequence[PreTrainedModel], whole: list[str], tuning: TuningArguments
) -> PeftModel:
    """Adds LoRA to every linear layer of `encoders`. Of the rest, only the modules named in `whole` train."""
    prefixes = [name for name, module in model.named_modules() if any(module is encoder for encoder in encoders)]
    layers = {
        name.rpartition(".")[2]: module
        for encoder in encoders
        for name, module in encoder.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D)
    }
    config = LoraConfig(
        r=tuning.lora_rank,
        lora_alpha=tuning.lora_alpha or 2 * tuning.lora_rank,
        lora_dropout=tuning.lora_dropout,
        target_modules=rf"({'|'.join(prefixes)})\.(.+\.)?({'|'.join(sorted(layers))})",
        modules_to_save=whole,
        fan_in_fan_out=all(isinstance(module, Conv1D) for module in layers.values()),
    )
    return get_peft_model(model, config)  # pyright: ignore[reportReturnType]


def halve_frozen_layers(model: torch.nn.Module) -> None:
    """Casts frozen products' weights to bfloat16 once, as autocast would at every call. They are saved in float32."""
    for module in model.modules():
        if isinstance(module, LoraLayer):
            module.get_base_layer().to(torch.bfloat16)
            module.cast_input_dtype_enabled = False  # to float32, only for autocast to cast it back
        elif isinstance(module, PreTrainedModel) and isinstance(head := module.get_output_embeddings(), torch.nn.Linear):
            if not head.weight.requires_grad:  # a new parameter, so that tied embeddings keep theirs
                head.weight = torch.nn.Parameter(head.weight.to(torch.bfloat16), requires_grad=False)
