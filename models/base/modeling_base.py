"""What the families' models share: what pipelines and the trainer need of them, their outputs and losses."""

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import GenerationConfig, GenerationMixin, PreTrainedConfig, PreTrainedModel, initialization
from transformers.utils import ModelOutput, cached_file

from ...data.conversation import Turn
from ...errors import InputError
from ...remote_code import CarriesOwnCode, write_code
from .adapters import ADAPTER_FILE, with_backbones
from .configuration_base import ConversationConfig
from .file_modes import with_usual_modes
from .processing_base import ConversationProcessor
from .token_rows import IGNORED_LABEL

# `generate` renamed this argument within the supported range of transformers.
_GENERATION_INPUTS = inspect.signature(vars(GenerationMixin)["prepare_inputs_for_generation"]).parameters
CACHE_ARGUMENT = "cache" if "cache" in _GENERATION_INPUTS else "past_key_values"

# Those of `from_pretrained` that say where on the Hub, or in its cache, a model is.
HUB_ARGUMENTS = ("revision", "token", "cache_dir", "local_files_only")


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
    """Base of the families' models.

    Attributes:
        find_processor: Loads the processor that goes with this model, from where the model came from.
        opened_adapter: The tensors of the adapter that it was opened from, if it was.
    """

    config: ConversationConfig
    processor_class: ClassVar[type[ConversationProcessor]]
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    find_processor: Callable[[], ConversationProcessor] | None = None
    opened_adapter: dict[str, Tensor] | None = None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        name, adapter = pretrained_model_name_or_path, None
        if name is None:
            return super().from_pretrained(None, *args, **kwargs)
        place = {key: kwargs[key] for key in (*HUB_ARGUMENTS, "subfolder") if key in kwargs}
        config: Any = kwargs.get("config")
        if not isinstance(config, PreTrainedConfig):
            config = cls.config_class.from_pretrained(config or name, **place)  # pyright: ignore[reportOptionalMemberAccess]
        if config.adapter_sources:
            adapter = load_file(str(cached_file(name, ADAPTER_FILE, **place)))
            hub = {key: place[key] for key in ("token", "cache_dir", "local_files_only") if key in place}
            # Without a name, transformers would give these to the model and not to its config.
            config.update({key: kwargs.pop(key) for key in vars(config).keys() & kwargs.keys() - {"dtype"}})
            kwargs |= {"config": config, "state_dict": with_backbones(adapter, config.adapter_sources, hub)}
        loaded: Any = super().from_pretrained(name if adapter is None else None, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        if adapter is not None:
            model.opened_adapter, model.name_or_path, model.config.name_or_path = adapter, str(name), name
            if model.can_generate():
                model.generation_config = GenerationConfig.from_pretrained(name, **place)
        # Its class is at hand, and transformers would stop to ask.
        model.find_processor = partial(cls.processor_class.from_pretrained, name, trust_remote_code=False, **place)
        return loaded

    def own_processor(self) -> ConversationProcessor | None:
        """The processor that goes with the model and its present settings, or None if it cannot be found."""
        try:
            processor = None if self.find_processor is None else self.find_processor()
            if processor is not None:
                processor.check_tokenizers(self.config)
        except (OSError, ValueError):
            return None
        return processor and replace(processor, **processor.settings_from(self.config))

    def save_pretrained(
        self,
        save_directory: str | os.PathLike,
        *args: Any,
        processor: ConversationProcessor | None = None,
        adapter: dict[str, Tensor] | None = None,
        **kwargs: Any,
    ) -> None:
        """Saves a whole checkpoint: config, weights, code, and `processor`, which is by default the model's own.

        An `adapter`, such as the `opened_adapter`, is written in place of the weights.
        """
        if kwargs.get("push_to_hub"):
            # transformers would upload only the files that it writes itself.
            raise InputError("save_pretrained does not upload this model; call push_to_hub(repository) instead")
        writes = kwargs.get("is_main_process", True)
        if writes and (processor := processor or self.own_processor()) is not None:
            processor.save_pretrained(save_directory)
        if adapter is None:
            self.config.adapter_sources = None
            super().save_pretrained(save_directory, *args, **kwargs)
        else:
            self.config.architectures = [type(self).__name__]
            self.config.save_pretrained(save_directory)
            if self.can_generate():
                self.generation_config.save_pretrained(save_directory)  # pyright: ignore[reportOptionalMemberAccess]
            save_file(adapter, Path(save_directory, ADAPTER_FILE))
        if writes:
            write_code(save_directory, self.config.code_references)
            with_usual_modes(*Path(save_directory).glob("model*.safetensors" if adapter is None else ADAPTER_FILE))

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

    @classmethod
    @abstractmethod
    def score(cls, states: Sequence[Any], turns: Sequence[Turn]) -> Tensor:
        """Gives each of one model's `states` its next turn, and returns the (states, labels) logits."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that its tensors take."""


class TurnClassifier(ConversationPreTrainedModel):
    """An emotion model. `forward` takes an `EmotionProcessor`'s batch and gives a `TurnClassifierOutput`.

    Attributes:
        classifier: The last layer, with a row per label.
    """

    accepts_loss_kwargs = True

    classifier: nn.Linear

    def start_stream(self, processor: Any, cache_dtype: torch.dtype) -> StreamState:
        """Opens a live conversation, which keeps any keys and values as `cache_dtype`.

        It is needed unless the config `reads_later_turns`.
        """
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
