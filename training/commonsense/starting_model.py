"""How the trainer starts a COMET, which stays an ordinary causal language model with a token per relation."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ...data.relations import ATOMIC_RELATIONS
from ...models.encoders.backbones import (
    SHARES_CONTEXT,
    check_supported,
    load_pretrained,
    prepare_language_model,
    quiet_transformers,
)
from ..model_flags import LanguageModelSettings


def new_comet(settings: LanguageModelSettings) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The backbone and its tokenizer, with a token for each relation."""
    config = AutoConfig.from_pretrained(settings.backbone)
    check_supported(config, SHARES_CONTEXT)
    prepare_language_model(config, settings.dropout, settings.attention_dropout)
    model: Any = load_pretrained(config, AutoModelForCausalLM)
    model.loss_type = "ForCausalLM"  # transformers warns that it cannot tell this from GPT's class name
    tokenizer: Any = AutoTokenizer.from_pretrained(config.name_or_path)
    tokenizer.add_tokens([f"<{relation}>" for relation in ATOMIC_RELATIONS], special_tokens=True)
    if tokenizer.eos_token is None:
        tokenizer.add_special_tokens({"eos_token": "<eos>"})
    _add_embeddings(model, len(tokenizer))
    if config.model_type == "gpt2" and config.tie_word_embeddings:
        _centre_logits(model)
    end = {"eos_token_id": tokenizer.eos_token_id}
    model.config.update({"comet_relations": list(ATOMIC_RELATIONS), **end})
    model.generation_config.update(pad_token_id=tokenizer.eos_token_id, **end)
    return model, tokenizer


@torch.no_grad()
def _add_embeddings(model: Any, size: int) -> None:
    """Adds rows near the mean word, but as far apart as words are, or the relations would read alike."""
    words = model.get_input_embeddings().weight
    known, mean, spread = len(words), words.mean(0), words.std(0)
    if size > known:
        with quiet_transformers():
            model.resize_token_embeddings(size, mean_resizing=False)
        model.get_input_embeddings().weight[known:] = mean + spread * torch.randn(size - known, len(mean)) / 2


@torch.no_grad()
def _centre_logits(model: Any) -> None:
    """Moves the mean word into the positions, which changes no probability.

    GPT-2's logits otherwise lie near -100, where bfloat16 has steps of 0.5.
    """
    mean = model.transformer.wte.weight.mean(0)
    model.transformer.wte.weight -= mean
    model.transformer.wpe.weight += mean
