"""CoMPM as the paper's program runs it: one example per turn, and nothing kept between turns.

It uses a model's weights but none of the package's layout or batching, so the tests also use it as their reference.
"""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import torch
from torch import Tensor

from compm import Turn

DECODERS = ("gpt2", "llama", "qwen2", "qwen3")


def plain_logits(model: Any, processor: Any, turns: Sequence[Turn]) -> Tensor:
    """(turns, labels). `model` is a `CoMPMForTurnClassification` in "per_turn" mode."""
    return torch.stack([plain_turn_logits(model, processor, turns[: t + 1]) for t in range(len(turns))])


def plain_turn_logits(model: Any, processor: Any, turns: Sequence[Turn]) -> Tensor:
    """The logits of the last of `turns`: one of the program's examples."""
    parts = model.compm
    speakers = list(dict.fromkeys(turn.speaker for turn in turns))
    context = " ".join(f"<s{speakers.index(turn.speaker) + 1}> {turn.text}" for turn in turns)
    output = _cls_states(parts.context_encoder, processor.tokenizer, [context], processor.max_context_length)[0]
    if parts.memory_encoder is not None:
        gru, projection = parts.speaker_memory.gru, parts.speaker_memory.projection
        memory = output.new_zeros(gru.hidden_size)
        if own_turns := [turn.text for turn in turns[:-1] if turn.speaker == turns[-1].speaker]:
            states = _cls_states(
                parts.memory_encoder, processor.memory_tokenizer, own_turns, processor.max_memory_length
            )
            memory = gru(states)[0][-1]
        output = output + projection(memory)
    return model.classifier(output)


def plain_one_pass(encoder: Any, tokenizer: Any, turns: Sequence[Turn]) -> Tensor:
    """Each turn's "one_pass" vector, from a call of its own on the turns so far. They must fit one window."""
    config, speakers = encoder.config, list(dict.fromkeys(turn.speaker for turn in turns))
    is_decoder = config.model_type in DECODERS
    opening = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    ids, owners, vectors = [opening if is_decoder else tokenizer.cls_token_id], [-1], []
    for number, turn in enumerate(turns):
        text = f" {ascii_uppercase[speakers.index(turn.speaker)]}: {turn.text}"
        own = [*tokenizer.encode(text, add_special_tokens=False), tokenizer.sep_token_id]
        ids, owners = ids + own, owners + [number] * len(own)
        mask: Any = None  # a decoder's own is all it needs
        if not is_decoder:
            places, turn_of = torch.arange(len(ids)), torch.tensor(owners)
            mask = torch.where(turn_of[:, None] >= turn_of, 0, -torch.inf)[None, None]
            if config.model_type == "modernbert":
                far = (places[:, None] - places).abs() > config.local_attention // 2
                mask = {"full_attention": mask, "sliding_attention": mask.masked_fill(far, -torch.inf)}
        vectors.append(encoder(torch.tensor([ids]), attention_mask=mask).last_hidden_state[0, -len(own) :].mean(0))
    return torch.stack(vectors)


def _cls_states(encoder: Any, tokenizer: Any, texts: list[str], length: int) -> Tensor:
    """One padded batch. A decoder has its CLS last and its padding on the left."""
    pieces = [tokenizer.encode(text, add_special_tokens=False, verbose=False)[-(length - 1) :] for text in texts]
    width = 1 + max(map(len, pieces))
    padding = [[tokenizer.pad_token_id] * (width - 1 - len(row)) for row in pieces]
    cls = tokenizer.cls_token_id
    if encoder.config.model_type in DECODERS:
        ids = torch.tensor([[*pad, *row, cls] for row, pad in zip(pieces, padding, strict=True)], device=encoder.device)
        mask = (ids != tokenizer.pad_token_id).long()
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        return encoder(input_ids=ids, attention_mask=mask, position_ids=positions).last_hidden_state[:, -1]
    ids = torch.tensor([[cls, *row, *pad] for row, pad in zip(pieces, padding, strict=True)], device=encoder.device)
    return encoder(input_ids=ids, attention_mask=(ids != tokenizer.pad_token_id).long()).last_hidden_state[:, 0]
