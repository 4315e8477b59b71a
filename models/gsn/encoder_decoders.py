"""The pretrained encoder-decoders that GSN's replies can be built on, and how each is loaded."""

from transformers import AutoModelForSeq2SeqLM, PreTrainedConfig, PreTrainedModel

from ...errors import InputError
from ..encoders.backbones import describe_backbone, load_pretrained

# Per tested `model_type`: the fields of its dropout rates, and that of its attention's if it has one.
_DROPOUT_FIELDS = {"bart": (("dropout", "activation_dropout"), "attention_dropout"), "t5": (("dropout_rate",), None)}
ENCODER_DECODERS = tuple(_DROPOUT_FIELDS)


def is_encoder_decoder(config: PreTrainedConfig | None) -> bool:
    return config is not None and config.model_type in ENCODER_DECODERS


def build_encoder_decoder(config: PreTrainedConfig) -> PreTrainedModel:
    """A randomly initialised one."""
    return AutoModelForSeq2SeqLM.from_config(config, attn_implementation=None)


def load_encoder_decoder(
    config: PreTrainedConfig, dropout: float | None, attention_dropout: float | None
) -> PreTrainedModel:
    """The model that `config` was read from, with its dropout rates replaced where they are given."""
    fields, attention_field = _DROPOUT_FIELDS[config.model_type]
    if dropout is not None:
        config.update(dict.fromkeys(fields, dropout))
    # A layer that one process skips gets no gradient there, and the others would wait for it for ever.
    config.update({name: 0.0 for name in vars(config) if name.endswith("layerdrop")})
    if attention_dropout is not None:
        if attention_field is None:
            raise InputError(f"{describe_backbone(config)} has one rate of dropout; set dropout, not attention_dropout")
        setattr(config, attention_field, attention_dropout)
    return load_pretrained(config, AutoModelForSeq2SeqLM)
