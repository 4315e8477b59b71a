"""Commonsense vectors: the state of a COMET model (Bosselut et al., 2019) just before it writes an inference."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig, PreTrainedModel

from ...data.relations import RELATIONS
from ...errors import InputError
from ..encoders.attention_masks import shared_prefix_mask
from ..encoders.backbones import (
    SHARES_CONTEXT,
    check_supported,
    describe_backbone,
    load_pretrained,
    prepare_language_model,
)
from ..encoders.encoder_passes import length_groups

COMET_TYPES = (*SHARES_CONTEXT, "bart")
GENERATE = "[GEN]"


def check_comet_type(config: PreTrainedConfig) -> None:
    check_supported(config, COMET_TYPES, "COMET")


def load_comet(name: str) -> tuple[PreTrainedModel, list[list[int]]]:
    """The model without its language-modelling head, and the tokens that ask it for each of `RELATIONS`."""
    config = AutoConfig.from_pretrained(name)
    check_comet_type(config)
    prompts = relation_prompts(AutoTokenizer.from_pretrained(name), config)
    prepare_language_model(config)
    config.use_cache = False
    return load_pretrained(config), prompts


def relation_prompts(tokenizer: Any, config: PreTrainedConfig) -> list[list[int]]:
    """A relation's token is spelt `<xIntent>` or `xIntent`. `[GEN]` follows for BART, and wherever it is a token."""
    added = tokenizer.get_added_vocab()
    tokens = [added.get(f"<{relation}>", added.get(relation)) for relation in RELATIONS]
    if None in tokens or max(tokens) >= config.vocab_size:
        raise InputError(
            f"{describe_backbone(config)} is not a COMET model: it lacks a token for one of {', '.join(RELATIONS)}; "
            "train one with `compm train --model comet`"
        )
    ending = [added[GENERATE]] if GENERATE in added else []
    if config.is_encoder_decoder:
        ending = [*(ending or tokenizer.encode(GENERATE, add_special_tokens=False)), config.eos_token_id]
    return [[token, *ending] for token in tokens]


def commonsense_vectors(
    comet: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, prompts: Sequence[Sequence[int]]
) -> Tensor:
    """(sentences, relations, hidden), for sentences that are padded on the right."""
    encode = in_one_pass if SHARES_CONTEXT.get(comet.config.model_type) else in_separate_passes
    endings = input_ids.new_tensor(prompts)
    shape = (len(input_ids), len(prompts), comet.config.hidden_size)
    vectors = torch.zeros(shape, dtype=comet.dtype, device=input_ids.device)
    # The endings count too, or a group of very short sentences would be far too large.
    for rows, width in length_groups(comet, torch.nn.functional.pad(attention_mask, (endings.numel(), 0), value=1)):
        width -= endings.numel()
        vectors[rows] = encode(comet, input_ids[rows, :width], attention_mask[rows, :width], endings).to(vectors.dtype)
    return vectors


def in_one_pass(comet: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, endings: Tensor) -> Tensor:
    """All the endings follow one copy of the sentence. Each sees the sentence and itself, from the same position."""
    (rows, width), (relations, length) = input_ids.shape, endings.shape
    order = torch.arange(width + endings.numel(), device=input_ids.device)
    in_sentence, lengths = order < width, attention_mask.sum(1, keepdim=True)
    branches = torch.where(in_sentence, -1, (order - width) // length)[None]
    states = comet(
        input_ids=torch.cat([input_ids, endings.flatten().expand(rows, -1)], 1),
        attention_mask=shared_prefix_mask(branches, 0, lengths, comet.dtype),
        position_ids=torch.where(in_sentence, order, lengths + (order - width) % length),
    ).last_hidden_state
    return states[:, width:].unflatten(1, (relations, length))[:, :, -1]


def in_separate_passes(comet: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, endings: Tensor) -> Tensor:
    """A sequence per sentence and relation."""
    config, (relations, length) = comet.config, endings.shape
    ids, lengths = input_ids.repeat_interleave(relations, 0), attention_mask.sum(1).repeat_interleave(relations)
    if config.is_encoder_decoder:
        ids, lengths = torch.nn.functional.pad(ids, (1, 0), value=config.bos_token_id), lengths + 1
    places = lengths[:, None] + torch.arange(length, device=ids.device)
    ids = torch.nn.functional.pad(ids, (0, length)).scatter(1, places, endings.repeat(len(input_ids), 1))
    mask = (torch.arange(ids.shape[1], device=ids.device) <= places[:, -1:]).long()
    if config.is_encoder_decoder:
        # COMET's BART learnt to write its first word after this token alone.
        states = comet(input_ids=ids, attention_mask=mask, decoder_input_ids=ids[:, :1]).last_hidden_state[:, 0]
    else:
        states = comet(input_ids=ids, attention_mask=mask).last_hidden_state
        states = states[torch.arange(len(ids), device=ids.device), places[:, -1]]
    return states.unflatten(0, (-1, relations))
