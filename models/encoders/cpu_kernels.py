"""Faster CPU kernels for the operations that take most of a backbone's time."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# torch gives float32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it on all.
_ONEDNN_HAS_AVX512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
# Below this many weights, oneDNN's cost per call outweighs its speed.
MIN_ONEDNN_WEIGHTS = 100_000
MIN_CONVOLUTION_ROWS = 256
_DROPOUT_LEVELS = 2**16
# Masked queries attend in spans of this many, each to only the keys that it can see.
ATTENTION_SPAN = 128


def cpu_kernels(model: nn.Module, device: torch.device, *, own_attention: bool = False) -> AbstractContextManager[Any]:
    """A context in which this thread's linear layers, dropout and attention use the functions below.

    It slows every other call a little, so it is entered only where the model has something to gain. A caller with its
    `own_attention` has nothing to gain there.
    """
    if device.type != "cpu" or torch.compiler.is_compiling() or recomputes_layers(model):
        return nullcontext()
    in_float32 = not (torch.is_autocast_enabled("cpu") or getattr(model, "in_int8", False))
    gains = model.training or not own_attention or (_ONEDNN_HAS_AVX512 and in_float32)
    return _Replacing() if gains else nullcontext()


def recomputes_layers(model: nn.Module) -> bool:
    """Whether gradient checkpointing will run its layers again, which it does outside any context of ours."""
    return model.training and any(getattr(part, "gradient_checkpointing", False) for part in model.modules())


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    plain_float32 = type(weight.data) is Tensor and input.dtype == weight.dtype == torch.float32
    worthwhile = _ONEDNN_HAS_AVX512 and weight.numel() >= MIN_ONEDNN_WEIGHTS and input.numel() > 0
    if not (plain_float32 and worthwhile and torch.backends.mkldnn.enabled) or torch.is_autocast_enabled("cpu"):
        return functional.linear(input, weight, bias)
    rows = input.reshape(-1, input.shape[-1])
    if len(rows) < MIN_CONVOLUTION_ROWS:
        output = functional.linear(rows.to_mkldnn(), weight, bias).to_dense()
    else:
        # A 1x1 convolution is the same product, and reaches oneDNN without copying the rows in and out.
        image = rows[None, None].permute(0, 3, 1, 2)
        output = functional.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1)
    return output.reshape(*input.shape[:-1], -1)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Dropout from 16 random bits a value, where torch draws 64."""
    dropped = round(p * _DROPOUT_LEVELS)
    if not training or inplace or not 0 < dropped < _DROPOUT_LEVELS:
        return functional.dropout(input, p, training, inplace)
    bits = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    kept = bits.view(torch.int16)[: input.numel()].view(input.shape) >= dropped - _DROPOUT_LEVELS // 2
    return input * kept.to(input.dtype) * (_DROPOUT_LEVELS / (_DROPOUT_LEVELS - dropped))


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`scaled_dot_product_attention`, whose fused kernel skips no masked keys and is slow in bfloat16."""
    if is_causal or enable_gqa:
        return functional.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    if attn_mask is None or attn_mask.shape[-2] <= ATTENTION_SPAN:
        return _attend(query, key, value, attn_mask, dropout_p, scale)
    spans = []
    for queries, mask in zip(query.split(ATTENTION_SPAN, -2), attn_mask.split(ATTENTION_SPAN, -2), strict=True):
        best = mask.flatten(0, -2).amax(0)
        seen = (best if mask.dtype == torch.bool else best > torch.finfo(mask.dtype).min).nonzero()[:, 0]
        keys, values = key.index_select(-2, seen), value.index_select(-2, seen)
        spans.append(_attend(queries, keys, values, mask.index_select(-1, seen), dropout_p, scale))
    return torch.cat(spans, -2)


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, rate: float, scale: float | None) -> Tensor:
    if not (torch.is_autocast_enabled("cpu") or query.dtype == torch.bfloat16):
        return functional.scaled_dot_product_attention(query, key, value, mask, rate, scale=scale)
    scores = (query * (scale or query.shape[-1] ** -0.5)) @ key.mT
    if mask is not None:
        lowest = torch.finfo(scores.dtype).min
        added = torch.where(mask, 0.0, lowest) if mask.dtype == torch.bool else mask.clamp(min=lowest)
        scores = scores + added.to(scores.dtype)
    return dropout(scores.softmax(-1), rate, training=rate > 0) @ value


class _Replacing(TorchFunctionMode):
    _replacements: dict[Callable[..., Any], Callable[..., Any]] = {
        functional.linear: linear,
        functional.dropout: dropout,
        functional.scaled_dot_product_attention: attention,
    }

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        chosen = func if torch.compiler.is_compiling() else self._replacements.get(func, func)  # a compiled layer
        return chosen(*args, **(kwargs or {}))
