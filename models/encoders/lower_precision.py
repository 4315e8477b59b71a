"""A second model whose encoders multiply in bfloat16 or int8. It shares all other weights with the first."""

import copy
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ...errors import InputError
from .backbones import BACKBONE_KINDS, usable_positions
from .encoder_passes import encode_row_means
from .int8_linear import InPlaceGELU, Int8Linear

# The inputs that show int8 which channels are wide: one row of common tokens, drawn with a fixed seed.
_SAMPLE_LENGTH, _COMMON_TOKENS = 48, 3000
_SERVED = [name for name, kind in BACKBONE_KINDS.items() if kind.bert_layers]


def with_bfloat16_encoders(model: Any) -> Any:
    """For use under autocast, which would otherwise convert the weights at every call."""
    backbones = (part for part in model.modules() if _model_type(part) in BACKBONE_KINDS)
    layers = (layer for backbone in backbones for layer in backbone.modules() if isinstance(layer, nn.Linear))
    halved = {id(weight): _frozen(weight, torch.bfloat16) for layer in layers for weight in layer.parameters()}
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()} | halved)


@torch.no_grad()
def with_int8_encoders(model: Any) -> Any:
    twin = copy.deepcopy(model, {id(weight): _frozen(weight, torch.float32) for weight in model.parameters()})
    encoders = [part for part in twin.modules() if _model_type(part) in _SERVED and part.config.hidden_act == "gelu"]
    if not encoders:
        raise InputError(f"precision 'int8' needs a backbone with GELU, of one of these types: {', '.join(_SERVED)}")
    for encoder in encoders:
        _convert(encoder)
    return twin


def _convert(encoder: Any) -> None:
    samples = _sample_inputs(encoder)
    for layer in encoder.encoder.layer:
        attention, widening, narrowing = layer.attention, layer.intermediate, layer.output
        parts = [attention.self.query, attention.self.key, attention.self.value]
        weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        attention.self.query_key_value = Int8Linear(weight, bias, samples[parts[0]])
        del attention.self.query, attention.self.key, attention.self.value
        attention.output.dense = Int8Linear(attention.output.dense.weight, attention.output.dense.bias)
        widening.dense = Int8Linear(widening.dense.weight, widening.dense.bias, samples[widening.dense])
        widening.intermediate_act_fn = InPlaceGELU()
        narrowing.dense = Int8Linear(narrowing.dense.weight, narrowing.dense.bias, after_gelu=True)
    encoder.in_int8 = True


def _sample_inputs(encoder: Any) -> dict[nn.Module, Tensor]:
    """What reaches each linear layer. The wide channels are a property of the weights, so any tokens show them."""
    config, samples = encoder.config, {}
    length = min(_SAMPLE_LENGTH, usable_positions(config))
    ids = torch.randint(min(_COMMON_TOKENS, config.vocab_size), (1, length), generator=torch.Generator().manual_seed(0))
    with ExitStack() as hooks:
        for layer in encoder.encoder.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(lambda own, args: samples.update({own: args[0]})))
        encode_row_means(encoder, ids, torch.ones_like(ids))
    return samples


def _model_type(part: nn.Module) -> str | None:
    return part.config.model_type if isinstance(part, PreTrainedModel) else None


def _frozen(weight: Tensor, dtype: torch.dtype) -> nn.Parameter:
    return nn.Parameter(weight.detach().to(dtype), requires_grad=False)
