"""A linear layer that multiplies in 8-bit integers, with a scale for each token and for each output."""

import torch
from torch import Tensor, nn

# How much of a wide channel's spread moves from the input into the weights (Xiao et al., 2023, SmoothQuant).
SMOOTHING = 0.6
# GELU is never below -0.17, so its zero sits near the lowest level and its values get nearly all 256.
GELU_ZERO = -112
_GELU_FLOOR = 0.17

_HAS_INT8_PRODUCT = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_vnni", False)


class Int8Linear(nn.Module):
    """A token's result depends on no other token.

    Args:
        sample: Typical inputs, if they come from a layer norm. A few channels of those are always huge, and would
            leave the others only a few levels, so they are centred and narrowed first.
        after_gelu: Whether the inputs come from GELU.
    """

    def __init__(self, weight: Tensor, bias: Tensor, sample: Tensor | None = None, after_gelu: bool = False) -> None:
        super().__init__()
        weight, self.bias, self.smoothing = weight.detach().float(), bias.detach().float(), None
        if sample is not None:
            centre = sample.mean(0)
            spread = (sample - centre).abs().amax(0)
            widths = (spread / spread.median().clamp(min=1e-6)).clamp(min=1) ** SMOOTHING
            self.smoothing = (-centre / widths, 1 / widths)
            weight, self.bias = weight * widths, self.bias + weight @ centre
        steps = weight.abs().amax(1, keepdim=True).clamp_(min=1e-12) / 127
        self.levels = (weight / steps).round_().to(torch.int8).t().contiguous()
        # Tensors, since torch would wrap a plain number anew at every call.
        self.zero = torch.tensor(float(GELU_ZERO)) if after_gelu else None
        self.top = torch.tensor(127.0 - GELU_ZERO * after_gelu)
        self.least_peak = _GELU_FLOOR * (127 - GELU_ZERO) / (128 + GELU_ZERO) if after_gelu else 1e-12
        self.steps = steps[:, 0] / self.top
        self.offsets = GELU_ZERO * self.levels.sum(0, dtype=torch.int32) if after_gelu else None

    def forward(self, rows: Tensor) -> Tensor:
        if self.smoothing is not None:
            rows = torch.addcmul(self.smoothing[0], rows, self.smoothing[1])
        peaks = (rows.abs() if self.zero is None else rows).amax(1, keepdim=True).clamp_(min=self.least_peak)
        factors = torch.div(self.top, peaks)
        scaled = rows * factors if self.zero is None else torch.addcmul(self.zero, rows, factors)
        sums = _product(scaled.round_(), self.levels)
        if self.offsets is not None:
            sums -= self.offsets
        outputs = sums.view(torch.float32).copy_(sums).mul_(peaks)  # in place, to stay in the processor's cache
        return torch.addcmul(self.bias, outputs, self.steps, out=outputs)


class InPlaceGELU(nn.Module):
    """GELU on blocks of rows of few heights. oneDNN's kernels for every height would cost a long run 400 MB."""

    def forward(self, rows: Tensor) -> Tensor:
        count = len(rows)
        heights = [count & 2**bit for bit in range(5, count.bit_length())]
        for block in rows.split([*filter(None, heights), count % 32]):
            torch.ops.aten.gelu_(block)
        return rows


def _product(rows: Tensor, levels: Tensor) -> Tensor:
    """The integer sums for `rows` of whole numbers that int8 can hold."""
    if not _HAS_INT8_PRODUCT:  # torch's integer product is then a plain loop, and floats give the same sums far sooner
        return (rows @ levels.float()).int()
    # oneDNN builds and keeps a kernel for each shape, so there are only eight heights to each doubling.
    count = len(rows)
    spare = -count % 2 ** max(0, count.bit_length() - 4)
    padded = rows.new_empty(count + spare, rows.shape[1], dtype=torch.int8)
    padded[:count] = rows
    return torch._int_mm(padded, levels)[:count]
