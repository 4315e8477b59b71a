"""The pretrained encoders that the models can be built on, and how each is loaded."""

import copy
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging

from ...errors import InputError
from .attention_masks import Reach
from .lent_attention import LENT_ATTENTION


@dataclass(frozen=True)
class BackboneKind:
    """What the code needs to know about one `model_type`."""

    turn_causal: bool = False  # obeys a 4-D mask, and takes its attention from transformers' registry
    bert_layers: bool = False  # so `packed_pass` can run them itself, also in int8
    has_pooler: bool = False
    positions_follow_pad: bool = False  # position ids start after the padding id
    cls_last: bool = False  # a left-to-right model, which is read at a final token
    adds_tokens: bool = False  # gets new [CLS] and [PAD] tokens
    attention_dropout: str = "attention_probs_dropout_prob"

    @property
    def lends_attention(self) -> bool:
        """Whether packed and live passes go through its own `forward`, and take over only the attention."""
        return self.turn_causal and not self.bert_layers


_ROBERTA = BackboneKind(turn_causal=True, bert_layers=True, has_pooler=True, positions_follow_pad=True)
_LLAMA = BackboneKind(turn_causal=True, cls_last=True, attention_dropout="attention_dropout")

# A list of what is tested, because an unknown architecture can take a mask and silently ignore it.
BACKBONE_KINDS = {
    "bert": BackboneKind(turn_causal=True, bert_layers=True, has_pooler=True),
    "camembert": _ROBERTA,
    "electra": BackboneKind(turn_causal=True, bert_layers=True),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": BackboneKind(turn_causal=True, attention_dropout="attention_dropout"),
    "modernbert": BackboneKind(turn_causal=True, attention_dropout="attention_dropout"),
    "gpt2": BackboneKind(turn_causal=True, cls_last=True, adds_tokens=True, attention_dropout="attn_pdrop"),
    "llama": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
    "deberta-v2": BackboneKind(),
    "mpnet": BackboneKind(has_pooler=True, positions_follow_pad=True),
}

# Per tested language model: whether it takes a 4-D mask and keeps a cache, which lets endings share their context.
SHARES_CONTEXT = {"gpt2": True, "openai-gpt": False}

_ADDED_TOKENS: dict[str, Any] = {"cls_token": "[CLS]", "pad_token": "[PAD]"}


def backbone_kind(config: PreTrainedConfig) -> BackboneKind:
    check_supported(config, BACKBONE_KINDS)
    return BACKBONE_KINDS[config.model_type]


def check_supported(config: PreTrainedConfig, model_types: Collection[str], role: str = "backbone") -> None:
    if config.model_type not in model_types:
        raise InputError(
            f"the {role} {describe_backbone(config)} is not supported; use one of: {', '.join(model_types)}"
        )


def own_config(config: PreTrainedConfig | dict[str, Any]) -> PreTrainedConfig:
    """A copy that a family's config may change."""
    if isinstance(config, PreTrainedConfig):
        return copy.deepcopy(config)
    fields = dict(config)
    return AutoConfig.for_model(fields.pop("model_type"), **fields)


def first_layers(config: PreTrainedConfig, count: int) -> PreTrainedConfig:
    """The config of the same encoder cut short after `count` layers."""
    if not 1 <= count <= config.num_hidden_layers:
        raise InputError(
            f"{describe_backbone(config)} has {config.num_hidden_layers} layers, so {count} cannot be kept"
        )
    shallow = own_config(config)
    shallow.num_hidden_layers = count
    if kinds := getattr(shallow, "layer_types", None):
        shallow.layer_types = kinds[:count]
    return shallow


def hub_id(backbone: str) -> str | None:
    """What a config records of its backbone: never a path on the trainer's machine."""
    return None if os.path.exists(backbone) else backbone


def set_attention_dropout(config: PreTrainedConfig, rate: float | None) -> None:
    if rate is not None:
        setattr(config, backbone_kind(config).attention_dropout, rate)


def prepare_language_model(
    config: PreTrainedConfig, dropout: float | None = None, attention_dropout: float | None = None
) -> None:
    """Sets a GPT's dropout rates where they are given, and its activation to the same function in one kernel."""
    rates = {"embd_pdrop": dropout, "resid_pdrop": dropout, "attn_pdrop": attention_dropout}
    config.update({name: rate for name, rate in rates.items() if rate is not None})
    if getattr(config, "activation_function", None) == "gelu_new":
        config.activation_function = "gelu_pytorch_tanh"


def describe_backbone(config: PreTrainedConfig) -> str:
    return f"'{config.name_or_path}' ({config.model_type})" if config.name_or_path else f"'{config.model_type}'"


def first_position(config: PreTrainedConfig) -> int:
    return config.pad_token_id + 1 if backbone_kind(config).positions_follow_pad else 0


def usable_positions(config: PreTrainedConfig) -> int:
    reserved = first_position(config)  # refuses an unknown type, which may have no such field
    return config.max_position_embeddings - reserved


def layer_reaches(config: PreTrainedConfig) -> list[Reach]:
    """How far each layer's attention goes, before any mask of ours."""
    one_way = backbone_kind(config).cls_last
    kinds = getattr(config, "layer_types", None) or ["full_attention"] * config.num_hidden_layers
    # A decoder's window counts the token itself, and ModernBERT's does not.
    return [Reach(one_way, config.sliding_window - one_way if kind == "sliding_attention" else None) for kind in kinds]


def build_encoder(config: PreTrainedConfig) -> PreTrainedModel:
    """A randomly initialised encoder."""
    return AutoModel.from_config(config, **_model_arguments(config))


def load_encoder(config: PreTrainedConfig, *, pretrained: bool = True) -> PreTrainedModel:
    """The encoder that `config` was read from, in float32, with room for any tokens that `load_tokenizer` adds."""
    encoder = load_pretrained(config, **_model_arguments(config)) if pretrained else build_encoder(config).float()
    if backbone_kind(config).adds_tokens:
        with quiet_transformers():
            encoder.resize_token_embeddings(config.vocab_size + len(_ADDED_TOKENS))
    return encoder


def load_pretrained(config: PreTrainedConfig, auto_class: Any = AutoModel, **model_arguments: Any) -> PreTrainedModel:
    """Loads the weights, and refuses a checkpoint that lacks any. transformers would draw those at random."""
    with quiet_transformers():
        model, report = auto_class.from_pretrained(
            config.name_or_path,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
            **model_arguments,
        )
    if report["missing_keys"]:
        raise InputError(f"the backbone {describe_backbone(config)} lacks {min(report['missing_keys'])}")
    return model


def load_tokenizer(config: PreTrainedConfig) -> PreTrainedTokenizerBase:
    """A left-to-right model has no CLS or SEP. A line break stands in, since it knows that one as a turn's end."""
    tokenizer, kind = AutoTokenizer.from_pretrained(config.name_or_path), backbone_kind(config)
    if kind.adds_tokens:
        tokenizer.add_special_tokens(dict(_ADDED_TOKENS))
    if kind.cls_last:
        line_break = tokenizer.convert_ids_to_tokens(tokenizer.encode("\n", add_special_tokens=False)[-1])
        stand_ins = {"cls_token": line_break, "sep_token": line_break, "pad_token": tokenizer.eos_token}
        tokenizer.add_special_tokens({name: own for name, own in stand_ins.items() if not getattr(tokenizer, name)})
    return tokenizer


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hides the loading report, for callers that check the missing weights themselves."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def _model_arguments(config: PreTrainedConfig) -> dict[str, Any]:
    kind = backbone_kind(config)
    arguments: dict[str, Any] = {"add_pooling_layer": False} if kind.has_pooler else {}
    if not kind.bert_layers:
        arguments["attn_implementation"] = LENT_ATTENTION if kind.lends_attention else "eager"
    return arguments
