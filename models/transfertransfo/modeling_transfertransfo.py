"""TransferTransfo (Wolf et al., 2019): a causal language model that writes and ranks replies in a persona."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationMixin,
    LogitsProcessorList,
    PreTrainedModel,
)
from transformers.modeling_outputs import BaseModelOutput

from ...errors import InputError
from ..base.decoding import PAPER_DECODING
from ..base.modeling_base import (
    CACHE_ARGUMENT,
    ConversationPreTrainedModel,
    ReplyOutput,
    ReplyWriter,
    pad_by_mask,
    step_mean,
)
from ..base.token_rows import IGNORED_LABEL
from ..encoders.attention_masks import shared_prefix_mask
from ..encoders.backbones import hub_id, load_pretrained, prepare_language_model
from ..encoders.cpu_kernels import cpu_kernels
from ..encoders.encoder_passes import length_groups, with_bounded_memory
from .beam_cache import BeamCache
from .configuration_transfertransfo import MARKERS, TransferTransfoConfig
from .layout_transfertransfo import STATE_COUNT
from .processing_transfertransfo import TransferTransfoProcessor
from .repeat_filter import RepeatFilter

# A Llama-shaped backbone's new embeddings start at this share of its words' spread, which varies tenfold among them.
NEW_EMBEDDING_SPREAD = 0.15
# With this few states, as when one reply's beams take a step, a CPU multiplies faster with the table on the left.
FEW_STATES = 4
ALIGNMENT = 64  # in bytes. That holds only for an aligned table, which one mapped from a file need not be.

Model = TypeVar("Model", bound="TransferTransfoPreTrainedModel")


class TransferTransfoPreTrainedModel(ConversationPreTrainedModel):
    config: TransferTransfoConfig
    processor_class = TransferTransfoProcessor
    base_model_prefix = "transfertransfo"
    _supports_sdpa = False  # OpenAI GPT has none; GPT-2 chooses its own

    @classmethod
    def from_backbones(
        cls: type[Model],
        backbone: str,
        *,
        dropout: float | None = None,
        attention_dropout: float | None = None,
        **config_fields: Any,
    ) -> Model:
        """Starts an untrained model from a pretrained GPT, GPT-2, Llama or Qwen, named by Hub id or path.

        Args:
            backbone: The language model.
            dropout: Replaces a GPT's own on embeddings and residuals.
            attention_dropout: Replaces the backbone's own; 0 trains faster on a CPU.
            config_fields: Other fields of `TransferTransfoConfig`.
        """
        config = TransferTransfoConfig(
            backbone=hub_id(backbone),
            backbone_config=AutoConfig.from_pretrained(backbone),
            first_marker_id=len(AutoTokenizer.from_pretrained(backbone)),
            **{"copies_persona": True, **config_fields},
        )
        if not config.llama_shaped:
            prepare_language_model(config.backbone_config, dropout, attention_dropout)
        elif dropout:
            raise InputError(f"a {config.backbone_config.model_type} backbone has only attention_dropout; use that")
        elif attention_dropout is not None:
            config.backbone_config.attention_dropout = attention_dropout
        loaded = load_pretrained(config.backbone_config, AutoModelForCausalLM if config.has_word_head else AutoModel)
        config.backbone_config = loaded.config
        model = cls(config, loaded.base_model).eval()
        model.find_processor = partial(TransferTransfoProcessor.from_backbones, config)
        base: Any = model.base_model
        if config.has_word_head:
            base.word_head = loaded.get_output_embeddings()
        with torch.no_grad():
            embeddings = base.get_input_embeddings().weight
            embeddings.data = embeddings.clone()  # aligns them
            words = embeddings[: config.first_marker_id]
            if config.llama_shaped:
                for table in (base.marker_embeddings, base.state_embeddings):
                    table.weight.normal_(std=NEW_EMBEDDING_SPREAD * float(words.std()))
            # Around the mean word, a marker starts as unlikely as any and does not upset the pretrained layers.
            base.marker_embeddings.weight += words.mean(0)
        return model


class TransferTransfoModel(TransferTransfoPreTrainedModel):
    """One state per token, from the sum of its word, position and dialogue-state embeddings."""

    _keys_to_ignore_on_load_unexpected = [r"^choice_head\."]

    def __init__(self, config: TransferTransfoConfig, language_model: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.language_model = language_model or AutoModel.from_config(config.backbone_config, attn_implementation=None)
        # Apart from the word embeddings, so that they train under LoRA and leave the backbone's matrix as it is.
        self.marker_embeddings = nn.Embedding(len(MARKERS), config.hidden_size)
        self.state_embeddings = nn.Embedding(STATE_COUNT, config.hidden_size)
        if config.has_word_head:
            self.word_head = nn.Linear(config.hidden_size, config.backbone_config.vocab_size, bias=False)
        self.post_init()

    def get_input_embeddings(self) -> Any:
        return self.language_model.get_input_embeddings()

    def forward(
        self,
        input_ids: Tensor,
        position_ids: Tensor,
        token_type_ids: Tensor,
        attention_mask: Tensor | None = None,
        candidate_ids: Tensor | None = None,
        context_lengths: Tensor | None = None,
        cache: Any = None,
    ) -> BaseModelOutput:
        """Takes the tensors that `TransferTransfoProcessor` builds and describes."""
        if isinstance(cache, BeamCache) and cache.get_seq_length():
            side_by_side = (tensor.reshape(-1, cache.beams) for tensor in (input_ids, position_ids, token_type_ids))
            mask = cache.next_mask(self.get_input_embeddings().weight.dtype)
            states = self._encode(*side_by_side, mask=mask, cache=cache)
            return BaseModelOutput(last_hidden_state=states.reshape(*input_ids.shape, -1))
        if candidate_ids is None or context_lengths is None or attention_mask is None:
            states: Any = self._encode(input_ids, position_ids, token_type_ids, attention_mask, cache)
            return BaseModelOutput(last_hidden_state=states)
        encode = with_bounded_memory(self._encode_candidates, self.language_model, attention_mask)
        states = torch.zeros(*input_ids.shape, self.config.hidden_size, device=input_ids.device)
        tensors = (input_ids, position_ids, token_type_ids, attention_mask, candidate_ids, context_lengths)
        for rows, width in length_groups(self.language_model, attention_mask):
            states[rows, :width] = encode(*(tensor[rows, :width] for tensor in tensors)).float()
        return BaseModelOutput(last_hidden_state=states)

    def word_logits(self, states: Tensor) -> Tensor:
        """The language-modelling head: the backbone's for words, and for markers their embeddings."""
        head = self.word_head if self.config.has_word_head else self.get_input_embeddings()
        words = head.weight[: self.config.first_marker_id]
        markers = self.marker_embeddings(torch.arange(len(MARKERS), device=states.device))
        # GPT-2's logits lie near -100, where bfloat16 has steps of 0.5.
        with torch.autocast(states.device.type, enabled=False):
            return torch.cat([_products(states.to(table.dtype), table) for table in (words, markers)], -1).float()

    def _encode_candidates(
        self, ids: Tensor, positions: Tensor, states: Tensor, mask: Tensor, candidates: Tensor, context_lengths: Tensor
    ) -> Tensor:
        """Encodes rows in which each candidate sees itself and its part of the context, as if it stood alone."""
        if self.config.shares_context:
            mask = shared_prefix_mask(candidates, 0, context_lengths, self.get_input_embeddings().weight.dtype)
        with cpu_kernels(self.language_model, ids.device):
            return self._encode(ids, positions, states, mask, None)

    def _encode(self, ids: Tensor, positions: Tensor, states: Tensor, mask: Tensor | None, cache: Any) -> Tensor:
        marker = ids - self.config.first_marker_id
        words = self.get_input_embeddings()(ids.masked_fill(marker >= 0, 0))
        words = torch.where(marker[..., None] >= 0, self.marker_embeddings(marker.clamp(min=0)), words)
        if mask is None:
            # Without a mask, transformers takes positions that start again for separate sequences.
            mask = ids.new_ones(len(ids), ids.shape[1] + (0 if cache is None else cache.get_seq_length()))
        caching = {"use_cache": cache is not None, CACHE_ARGUMENT: cache} if self.config.shares_context else {}
        return self.language_model(
            inputs_embeds=words + self.state_embeddings(states), position_ids=positions, attention_mask=mask, **caching
        ).last_hidden_state


class TransferTransfoDoubleHeadsModel(TransferTransfoPreTrainedModel, ReplyWriter, GenerationMixin):
    """TransferTransfo with its language-modelling head and its classifier of candidate replies."""

    replies_per_batch = 16

    def __init__(self, config: TransferTransfoConfig, language_model: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.transfertransfo = TransferTransfoModel(config, language_model)
        self.choice_head = nn.Linear(config.hidden_size, 1, bias=False)  # a softmax would cancel a bias
        end = config.marker_id("<eos>")
        self.generation_config.update(
            **PAPER_DECODING,
            min_new_tokens=1,
            max_new_tokens=config.max_reply_length,
            eos_token_id=end,
            pad_token_id=end,
            suppress_tokens=[config.marker_id(marker) for marker in MARKERS if marker != "<eos>"],
            use_cache=config.shares_context,
        )
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        position_ids: Tensor,
        token_type_ids: Tensor,
        attention_mask: Tensor | None = None,
        candidate_ids: Tensor | None = None,
        context_lengths: Tensor | None = None,
        candidate_mask: Tensor | None = None,
        labels: Tensor | None = None,
        choice_labels: Tensor | None = None,
        logits_to_keep: int = 0,
        num_items_in_batch: Tensor | int | None = None,
        num_choices_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> ReplyOutput:
        """`choice_labels` holds each reply's true candidate. The two `num_` arguments count a whole step's."""
        cache = kwargs.get(CACHE_ARGUMENT) if self.config.shares_context else None
        states = self.transfertransfo(
            input_ids, position_ids, token_type_ids, attention_mask, candidate_ids, context_lengths, cache
        ).last_hidden_state
        if candidate_ids is None or candidate_mask is None or labels is None:
            return ReplyOutput(logits=self.transfertransfo.word_logits(states[:, -logits_to_keep:]))

        labelled = labels[:, 1:] != IGNORED_LABEL
        logits = self.transfertransfo.word_logits(states[:, :-1][labelled])
        token_losses = nn.functional.cross_entropy(logits, labels[:, 1:][labelled], reduction="none")
        ends = input_ids == self.config.marker_id("<cls>")
        with torch.autocast(states.device.type, enabled=False):
            choices = self.choice_head(states[ends].to(self.dtype)).float()[:, 0]
        choice_logits = pad_by_mask(choices[candidate_ids[ends].argsort()], candidate_mask, -torch.inf)

        loss = self.config.lm_weight * step_mean(token_losses.sum(), len(token_losses), num_items_in_batch)
        if choice_labels is not None:
            choice_loss = nn.functional.cross_entropy(choice_logits, choice_labels, reduction="sum")
            loss = loss + step_mean(choice_loss, len(choice_labels), num_choices_in_batch)
        owners, zeros = candidate_ids[:, 1:][labelled] - 1, torch.zeros_like(choices)
        return ReplyOutput(
            loss=loss,
            log_likelihoods=pad_by_mask(zeros.index_add(0, owners, -token_losses), candidate_mask),
            token_counts=pad_by_mask(zeros.index_add(0, owners, torch.ones_like(token_losses)), candidate_mask),
            choice_logits=choice_logits,
        )

    def write_replies(self, prompts: Mapping[str, Tensor], copies_persona: bool = False, **settings: Any) -> Tensor:
        """What `generate` adds to the prompts. A prompt is encoded and cached once for all its beams."""
        size = settings.get("no_repeat_ngram_size", self.generation_config.no_repeat_ngram_size)
        if copies_persona and size:
            rows = (
                prompts[name].repeat_interleave(settings["num_beams"], 0) for name in ("input_ids", "token_type_ids")
            )
            repeats = RepeatFilter(size, *rows, filler=self.config.marker_id("<cls>"))
            processors = LogitsProcessorList([repeats, *(settings.get("logits_processor") or ())])
            settings |= {"no_repeat_ngram_size": 0, "logits_processor": processors}
        if self.config.shares_context and settings.get("use_cache", True) and settings["num_beams"] > 1:
            cache = settings[CACHE_ARGUMENT] = BeamCache(prompts["attention_mask"][:, :-1], settings["num_beams"])
            with cpu_kernels(self, self.device):
                self.transfertransfo(**{name: tensor[:, :-1] for name, tensor in prompts.items()}, cache=cache)
        sequences: Any = self.generate(**prompts, **settings)  # pyright: ignore[reportAttributeAccessIssue]
        return sequences[:, prompts["input_ids"].shape[1] :]


def _products(states: Tensor, table: Tensor) -> Tensor:
    """`states @ table.T`"""
    if states.shape[:-1].numel() > FEW_STATES or table.data_ptr() % ALIGNMENT:
        return states @ table.T
    return (table @ states.flatten(0, -2).T).T.unflatten(0, states.shape[:-1])
