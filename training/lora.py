"""LoRA on a model's backbones."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from ..models.base.adapters import LEFT, RIGHT, without_backbones
from ..models.encoders.backbones import hub_id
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
        head = module.get_output_embeddings() if isinstance(module, PreTrainedModel) else None
        if isinstance(head, torch.nn.Linear) and not head.weight.requires_grad:
            # A new parameter, so that tied embeddings keep theirs.
            head.weight = torch.nn.Parameter(head.weight.to(torch.bfloat16), requires_grad=False)


@torch.no_grad()
def save_adapter(trained: PeftModel, folder: Path, commits: Mapping[str, str | None]) -> None:
    """Saves the model without what its backbones hold. `commits` are theirs, by Hub id."""
    factors = {}
    for name, layer in trained.get_base_model().named_modules():
        if isinstance(layer, LoraLayer):
            [down], [up], [scale] = layer.lora_A.values(), layer.lora_B.values(), layer.scaling.values()
            left, right = scale * up.get_parameter("weight"), down.get_parameter("weight")
            if isinstance(layer.get_base_layer(), Conv1D):
                left, right = right.T, left.T
            factors |= {f"{name}.weight{LEFT}": left.contiguous(), f"{name}.weight{RIGHT}": right.contiguous()}
            up.get_parameter("weight").zero_()
    model: Any = trained.merge_and_unload()  # `unload` would also drop the parts that trained whole
    sources: dict[str, dict[str, str]] = {}
    for name, part in model.named_modules():
        backbone = str(part.config.name_or_path) if isinstance(part, PreTrainedModel) else ""
        inside_another = any(name.startswith(f"{outer}.") for outer in sources)
        if (commit := commits.get(backbone)) and hub_id(backbone) and not inside_another:
            sources[name] = {"id": backbone, "revision": commit}
    model.config.adapter_sources = sources
    model.save_pretrained(folder, adapter=without_backbones(model.state_dict(), sources) | factors)
