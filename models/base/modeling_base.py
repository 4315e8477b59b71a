"""What the families' models share: what pipelines and the trainer need of them, their outputs and losses."""

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PreTrainedModel, initialization
from transformers.utils import ModelOutput

from ...data.conversation import Turn
from ...remote_code import CarriesOwnCode, write_code
from .configuration_base import ConversationConfig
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


class ConversationPreTrainedModel(CarriesOwnCode, PreTrainedModel):
    config: ConversationConfig
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Saves the config, the weights and the family's code."""
        if kwargs.get("is_main_process", True):
            write_code(save_directory, self.config.code_references)
        super().save_pretrained(save_directory, *args, **kwargs)

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.RNNBase | nn.RNNCellBase):
            for parameter in module.parameters():
                initialization.uniform_(parameter, -(module.hidden_size**-0.5), module.hidden_size**-0.5)
        else:
            super()._init_weights(module)


class StreamState(ABC):
    """All that one live conversation needs. The model holds none of it, and no turn is blank."""

    @abstractmethod
    def skip(self, turns: Sequence[Turn]) -> None:
        """Takes in earlier turns without scoring them."""

    @abstractmethod
    def score(self, turn: Turn) -> Tensor:
        """Takes in the next turn and returns its logits."""


class TurnClassifier(ConversationPreTrainedModel):
    """An emotion model. `forward` takes an `EmotionProcessor`'s batch and gives a `TurnClassifierOutput`.

    Attributes:
        classifier: The last layer, with a row per label.
    """

    accepts_loss_kwargs = True

    classifier: nn.Linear

    def start_stream(self, processor: Any) -> StreamState:
        """Opens a live conversation with the family's processor. Needed unless the config `reads_later_turns`."""
        raise NotImplementedError


class ReplyWriter(ConversationPreTrainedModel):
    """A reply model. `forward` takes a `ReplyProcessor`'s batch of candidates and gives a `ReplyOutput`.

    Attributes:
        replies_per_batch: How many exchanges a pipeline gives it at once.
    """

    accepts_loss_kwargs = True

    replies_per_batch: ClassVar[int]

    def write_replies(self, prompts: Mapping[str, Tensor], **settings: Any) -> Tensor:
        """The tokens that `generate`, with these settings, writes after the processor's `prompts`."""
        raise NotImplementedError


def turn_loss(logits: Tensor, labels: Tensor, count: Tensor | int | None) -> Tensor:
    total = nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), labels.flatten(), ignore_index=IGNORED_LABEL, reduction="sum"
    )
    return step_mean(total, (labels != IGNORED_LABEL).sum(), count)


def step_mean(total: Tensor, batch_count: Tensor | int, step_count: Tensor | int | None) -> Tensor:
    """Divides by the batch's count or, where a step spans several batches or processes, by the trainer's."""
    return total / torch.as_tensor(batch_count if step_count is None else step_count).clamp(min=1)


def pad_by_mask(values: Tensor, mask: Tensor, filler: float = 0) -> Tensor:
    """Puts the rows of `values` at the True places of `mask`, in order, and `filler` elsewhere."""
    grid = values.new_full((*mask.shape, *values.shape[1:]), filler)
    grid[mask] = values
    return grid
