"""What the families' models share: their outputs, their losses and saving with their code."""

import inspect
import os
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PreTrainedModel, initialization
from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import ModelOutput

from .token_rows import IGNORED_LABEL

# `generate` renamed this argument within the supported range of transformers.
_GENERATION_INPUTS = inspect.signature(vars(GenerationMixin)["prepare_inputs_for_generation"]).parameters
CACHE_ARGUMENT = "cache" if "cache" in _GENERATION_INPUTS else "past_key_values"


@dataclass
class TurnEncoderOutput(ModelOutput):
    """`last_hidden_state` is (conversations, turns, hidden), and zero past a conversation's end."""

    last_hidden_state: Tensor | None = None


@dataclass
class TurnClassifierOutput(ModelOutput):
    """`logits` is (conversations, turns, labels); `loss` is the mean over labelled turns."""

    loss: Tensor | None = None
    logits: Tensor | None = None


@dataclass
class ReplyOutput(ModelOutput):
    """The next token's `logits` or, for a batch with candidates, scores shaped (replies, candidates).

    Attributes:
        log_likelihoods: The sum over a candidate's labelled tokens.
        token_counts: How many those are.
        choice_logits: The classifier's scores, if the model has one; -inf past a reply's last candidate.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    log_likelihoods: Tensor | None = None
    token_counts: Tensor | None = None
    choice_logits: Tensor | None = None


class ConversationPreTrainedModel(PreTrainedModel):
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def shipped_classes(self) -> tuple[type, ...]:
        """The classes whose modules, with all that they import, let a folder open without this package."""
        raise NotImplementedError

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Also copies the family's code."""
        os.makedirs(save_directory, exist_ok=True)
        if kwargs.get("is_main_process", True):
            for shipped in self.shipped_classes():
                custom_object_save(shipped, save_directory)
        super().save_pretrained(save_directory, *args, **kwargs)

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.RNNBase | nn.RNNCellBase):
            for parameter in module.parameters():
                initialization.uniform_(parameter, -(module.hidden_size**-0.5), module.hidden_size**-0.5)
        else:
            super()._init_weights(module)


def turn_loss(logits: Tensor, labels: Tensor, count: Tensor | int | None) -> Tensor:
    total = nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), labels.flatten(), ignore_index=IGNORED_LABEL, reduction="sum"
    )
    return step_mean(total, (labels != IGNORED_LABEL).sum(), count)


def step_mean(total: Tensor, batch_count: Tensor | int, step_count: Tensor | int | None) -> Tensor:
    """A step may span several batches and processes, and then the trainer gives its whole count."""
    return total / torch.as_tensor(batch_count if step_count is None else step_count).clamp(min=1)


def placed(values: Tensor, mask: Tensor, filler: float = 0) -> Tensor:
    """The rows of `values` at the True places of `mask`, in order."""
    grid = values.new_full((*mask.shape, *values.shape[1:]), filler)
    grid[mask] = values
    return grid
