"""Faster CPU kernels for the two operations that take most of an encoder's time."""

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


def cpu_kernels(model: nn.Module, device: torch.device) -> AbstractContextManager[Any]:
    """A context in which this thread's linear layers and dropout use the functions below.

    It slows every other call a little, so it is entered only where the model has something to gain.
    """
    in_float32 = not (torch.is_autocast_enabled("cpu") or getattr(model, "in_int8", False))
    gains = device.type == "cpu" and (model.training or (_ONEDNN_HAS_AVX512 and in_float32))
    return _Replacing() if gains and not torch.compiler.is_compiling() else nullcontext()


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


class _Replacing(TorchFunctionMode):
    _replacements: dict[Callable[..., Any], Callable[..., Any]] = {
        functional.linear: linear,
        functional.dropout: dropout,
    }

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return self._replacements.get(func, func)(*args, **(kwargs or {}))
