"""CoMPM's configuration."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from .errors import InputError
from .models.base.configuration_base import EMOTION, ConversationConfig
from .models.base.settings import setting
from .models.encoders.backbones import BACKBONE_KINDS, backbone_kind, describe_backbone, own_config, usable_positions

CONTEXT_MODES = ("one_pass", "per_turn", "target_only")
DEFAULT_MAX_LENGTH = 512
MIN_LENGTH = 8
MAX_TURN_DECAY = 100


class CoMPMConfig(ConversationConfig):
    """Configures a context encoder (CoM) and, optionally, a speaker memory (PM and a GRU).

    A `setting` below carries its own description. The other fields:

    Args:
        context_config: The context encoder's whole config.
        memory_config: The memory encoder's whole config, or None for no speaker memory.
        freeze_memory_encoder: Keeps the memory encoder's weights fixed and its dropout off. The GRU still trains.
        memory_layers: The GRU's depth.
        project_memory: Whether a linear layer joins the memory to the context. Always so when their widths differ.
    """

    model_type = "compm"
    sub_configs = {"context_config": AutoConfig, "memory_config": AutoConfig}  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]
    shared_classes = {
        "AutoConfig": "configuration_compm.CoMPMConfig",
        "AutoModel": "modeling_compm.CoMPMModel",
        "AutoProcessor": "processing_compm.CoMPMProcessor",
    }
    task_classes = {EMOTION: ("AutoModelForSequenceClassification", "modeling_compm.CoMPMForTurnClassification")}

    context_config: Any = None
    memory_config: Any = None
    context_mode: str = setting(
        "one_pass", "One pass under a turn-causal mask (one_pass), a prefix per turn (per_turn), or target_only."
    )
    turn_decay: float = setting(0.0, "In one_pass, attention to a turn d back is weighted by (1 + d) ** -turn_decay.")
    max_context_length: int = setting(0, "Tokens in a context window. 0 is 512, or the backbone's positions if fewer.")
    carried_tokens: int = setting(0, "In one_pass, the most that a new window repeats of the last. 0 is half a window.")
    freeze_memory_encoder: bool = True
    memory_size: int = setting(0, "The width of the memory's GRU. 0 is its encoder's.")
    memory_layers: int = 2
    memory_dropout: float = setting(0.3, "Dropout between the GRU's layers.")
    project_memory: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        self.context_config = own_config(self.context_config or {"model_type": "roberta"})
        self.max_context_length = self.max_context_length or default_length(self.context_config)
        if self.memory_config is not None:
            self.memory_config = own_config(self.memory_config)
            self.memory_size = self.memory_size or self.memory_config.hidden_size
            self.project_memory = self.project_memory or self.memory_size != self.hidden_size
        self.prepare_backbones()
        super().__post_init__(**kwargs)

    @property
    def hidden_size(self) -> int:
        return self.context_config.hidden_size

    @property
    def context_cls_last(self) -> bool:
        return backbone_kind(self.context_config).cls_last

    @property
    def use_memory(self) -> bool:
        return self.memory_config is not None

    @property
    def max_memory_length(self) -> int:
        return default_length(self.memory_config or self.context_config)

    @property
    def memory_cls_last(self) -> bool:
        return backbone_kind(self.memory_config or self.context_config).cls_last

    def prepare_backbones(self) -> None:
        """Refuses what the context mode cannot serve, and sets the backbones' switches to match it."""
        if self.context_mode not in CONTEXT_MODES:
            raise InputError(f"context_mode is '{self.context_mode}'; use one of: {', '.join(CONTEXT_MODES)}")
        if self.context_mode == "target_only" and self.memory_config is not None:
            raise InputError("context_mode 'target_only' reads no other turn, so it cannot have a speaker memory")
        one_pass = self.context_mode == "one_pass"
        if not 0 <= self.turn_decay <= MAX_TURN_DECAY:
            raise InputError(f"turn_decay is {self.turn_decay}; use 0 to {MAX_TURN_DECAY}")
        if self.turn_decay and not one_pass:
            raise InputError(f"turn_decay is for context_mode 'one_pass', not '{self.context_mode}'; leave it out")
        if not backbone_kind(self.context_config).turn_causal and one_pass:
            served = ", ".join(name for name, kind in BACKBONE_KINDS.items() if kind.turn_causal)
            raise InputError(
                f"the backbone {describe_backbone(self.context_config)} cannot run under the turn-causal mask of "
                f"context_mode 'one_pass'; use context_mode 'per_turn', or one of: {served}"
            )
        positions = usable_positions(self.context_config)
        if not MIN_LENGTH <= self.max_context_length <= positions:
            raise InputError(f"max_context_length is {self.max_context_length}; use {MIN_LENGTH} to {positions}")
        if not 0 <= self.carried_tokens < self.max_context_length:
            raise InputError(f"carried_tokens is {self.carried_tokens}; use 0 to {self.max_context_length - 1}")
        for backbone in filter(None, (self.context_config, self.memory_config)):
            backbone.use_cache = False
            if backbone_kind(backbone).bert_layers:
                backbone.is_decoder = False  # or the memory encoder would read only left to right


def default_length(backbone: PreTrainedConfig) -> int:
    return min(DEFAULT_MAX_LENGTH, usable_positions(backbone))
