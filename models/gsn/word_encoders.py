"""GSN's word-level encoders, which read each turn alone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..encoders.cpu_kernels import cpu_kernels
from ..encoders.encoder_passes import encode_row_means, length_groups, with_bounded_memory
from .configuration_gsn import GSNConfig

# The most tokens in one call, and the padding that costs as much as one more call.
_LSTM_GROUP = (16_384, 768)


class BiLSTMEncoder(nn.Module):
    """The paper's encoder. Each direction is an LSTM of its own, because fused kernels take no packed sequences."""

    def __init__(self, config: GSNConfig) -> None:
        super().__init__()
        self.word_embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        widths = [config.embedding_size, *[2 * config.encoder_size] * (config.encoder_layers - 1)]
        self.left_to_right, self.right_to_left = (
            nn.ModuleList(nn.LSTM(width, config.encoder_size, batch_first=True) for width in widths) for _ in range(2)
        )
        self.dropout = nn.Dropout(config.dropout)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.word_embeddings

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        """The word states, and both directions' final states joined."""
        rows = torch.arange(len(input_ids), device=input_ids.device)
        order, last = torch.arange(input_ids.shape[1], device=input_ids.device), attention_mask.sum(1) - 1
        mirrored = (rows[:, None] * len(order) + torch.where(attention_mask, last[:, None] - order, order)).flatten()

        def mirror(words: Tensor) -> Tensor:
            """Reverses each row's words and leaves its padding at the end."""
            return words.flatten(0, 1).index_select(0, mirrored).view_as(words)

        words = onwards = backwards = self.word_embeddings(input_ids)
        if torch.is_autocast_enabled(words.device.type):
            # torch picks the LSTM's kernel before autocast acts, and so may pick one that lacks bfloat16 on this CPU.
            words = words.to(torch.get_autocast_dtype(words.device.type))
        for left_to_right, right_to_left in zip(self.left_to_right, self.right_to_left, strict=True):
            words = self.dropout(words)
            onwards, backwards = left_to_right(words)[0], mirror(right_to_left(mirror(words))[0])
            words = torch.cat([onwards, backwards], -1)
        return words, torch.cat([onwards[rows, last], backwards[:, 0]], -1)


def encode_words(
    encoder: Any, input_ids: Tensor, attention_mask: Tensor, size: int, wanted_rows: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """Each row's vector and, for `wanted_rows`, the word states: (rows, size) and (wanted rows, words, size)."""
    pretrained = hasattr(encoder, "config")
    if pretrained and wanted_rows is None:
        return encode_row_means(encoder, input_ids, attention_mask), None
    encode = with_bounded_memory(_mean_pooled(encoder) if pretrained else encoder, encoder, attention_mask)
    dtype = encoder.get_input_embeddings().weight.dtype
    vectors = torch.zeros(len(input_ids), size, dtype=dtype, device=input_ids.device)
    words = None if wanted_rows is None else vectors.new_zeros(*input_ids.shape, size)
    for rows, width in length_groups(encoder, attention_mask, None if pretrained else _LSTM_GROUP):
        states, pooled = encode(input_ids[rows, :width], attention_mask[rows, :width].bool())
        vectors[rows] = pooled.to(dtype)
        if words is not None:
            words[rows, :width] = states.to(dtype)
    return vectors, None if words is None or wanted_rows is None else words.index_select(0, wanted_rows)


def _mean_pooled(encoder: PreTrainedModel) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
    def encode(ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        with cpu_kernels(encoder, ids.device):
            states = encoder(input_ids=ids, attention_mask=mask.long()).last_hidden_state
        return states, (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    return encode
