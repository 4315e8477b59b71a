"""GSN (Hu et al., 2019): turns as nodes, with information flowing along replies and between a speaker's turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    DynamicCache,
    GenerationMixin,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    initialization,
)
from transformers.utils import ModelOutput

from ...errors import InputError
from ..base.configuration_base import EMOTION, RESPONSE, check_task, label_fields
from ..base.decoding import DECODINGS
from ..base.modeling_base import (
    CACHE_ARGUMENT,
    ConversationPreTrainedModel,
    ReplyOutput,
    ReplyWriter,
    TurnClassifier,
    TurnClassifierOutput,
    pad_by_mask,
    step_mean,
    turn_loss,
)
from ..base.token_rows import IGNORED_LABEL
from ..encoders.backbones import (
    BACKBONE_KINDS,
    build_encoder,
    check_supported,
    hub_id,
    load_encoder,
    set_attention_dropout,
)
from .attention_decoder import AttentionDecoder, ReplyMemory
from .configuration_gsn import GSNConfig
from .encoder_decoders import ENCODER_DECODERS, build_encoder_decoder, is_encoder_decoder, load_encoder_decoder
from .pretrained_decoder import ContextCache, ContextWords, TurnConditioner, decoder_logits, reply_losses
from .processing_gsn import GSNProcessor, backbone_tokenizer, end_id, start_id
from .thread_places import thread_places
from .turn_encoders import EdgeGRU, GraphFlow, TimeOrderGRU
from .word_encoders import BiLSTMEncoder, encode_words

GRAPH_INPUTS = ("input_ids", "attention_mask", "speaker_ids", "turn_rows", "reply_edges", "speaker_edges", "answered")
UPDATE_GATE_BIAS = -2.0
# BART and T5 learnt to copy their input, so plain beams often repeat a turn word for word.
PRETRAINED_DECODING = {**DECODINGS["beam_sampling"], "encoder_no_repeat_ngram_size": 4}

Model = TypeVar("Model", bound="GSNPreTrainedModel")


@dataclass
class GSNOutput(ModelOutput):
    """Turn states are (conversations, turns, hidden), and zero past a conversation's end.

    Attributes:
        hidden_states: The turn states before the turn-level encoder and after each of its iterations.
        word_states: For replies, the answered turn's: (conversations, words, hidden). For a pretrained decoder, every
            turn's, counted through the batch.
    """

    last_hidden_state: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    word_states: Tensor | None = None


class GSNPreTrainedModel(ConversationPreTrainedModel):
    config: GSNConfig
    processor_class = GSNProcessor
    base_model_prefix = "gsn"
    conversation_task: ClassVar[str] = EMOTION

    @classmethod
    def from_backbones(
        cls: type[Model],
        backbone: str | None = None,
        *,
        tokenizer: PreTrainedTokenizerBase | None = None,
        labels: Sequence[str] | None = None,
        attention_dropout: float | None = None,
        **config_fields: Any,
    ) -> Model:
        """Starts an untrained model.

        Args:
            backbone: A pretrained word-level encoder or, for replies, a BART or T5, by Hub id or path. None is the
                paper's BiLSTM.
            tokenizer: The BiLSTM's, with CLS, end and padding tokens.
            labels: The classes, in order.
            attention_dropout: Replaces the backbone's own; 0 trains faster on a CPU.
            config_fields: Other fields of `GSNConfig`.
        """
        config_fields |= {"conversation_task": cls.conversation_task, **label_fields(labels)}
        encoder = None
        if backbone is not None:
            word_config = AutoConfig.from_pretrained(backbone)
            check_supported(word_config, [*BACKBONE_KINDS, *(ENCODER_DECODERS if cls.can_generate() else ())])
            if is_encoder_decoder(word_config):
                encoder = load_encoder_decoder(word_config, config_fields.get("dropout"), attention_dropout)
            else:
                set_attention_dropout(word_config, attention_dropout)
                encoder = load_encoder(word_config)
            tokenizer = backbone_tokenizer(word_config)
            config_fields |= {"backbone": hub_id(backbone), "word_config": encoder.config}
        elif tokenizer is None:
            raise InputError("give a backbone, or a tokenizer for the BiLSTM")
        config_fields |= {"vocab_size": len(tokenizer), "decoder_start_token_id": start_id(tokenizer)}
        config = GSNConfig(**config_fields)
        if encoder is not None:
            encoder.config.use_cache = False
            config.word_config = encoder.config
        model = cls(config, encoder).eval()
        model.find_processor = partial(GSNProcessor.from_backbones, config, tokenizer)
        if model.can_generate():
            spare_ids = range(len(tokenizer), config.vocab_size)  # T5 has more embeddings than tokens
            model.generation_config.update(
                **DECODINGS["beam"],
                min_new_tokens=1,
                max_new_tokens=config.max_reply_length,
                no_repeat_ngram_size=3,
                decoder_start_token_id=config.decoder_start_token_id,
                eos_token_id=end_id(tokenizer),
                pad_token_id=tokenizer.pad_token_id,
                suppress_tokens=sorted({*tokenizer.all_special_ids, *spare_ids} - {end_id(tokenizer)}),
                use_cache=True,
            )
        if config.has_pretrained_decoder:
            model.generation_config.update(**PRETRAINED_DECODING)
        return model

    def tie_weights(self, missing_keys: set[str] | None = None, recompute_mapping: bool = True) -> None:
        """Ties only what loading left tied. FSDP calls this, and FLAN-T5 would lose its own output layer."""
        super().tie_weights(missing_keys, recompute_mapping=False)

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, EdgeGRU):
            for parameter in (module.weight_ih, module.weight_hh, module.bias_ih):
                initialization.uniform_(parameter, -0.02, 0.02)
            # A nearly shut update gate passes on little of the sender, so neighbours do not drown a turn at first.
            bias = torch.zeros(3, module.hidden_size)
            bias[1] = UPDATE_GATE_BIAS
            initialization.copy_(module.bias_hh, bias.flatten())
        elif isinstance(module, TurnConditioner):
            for parameter in module.parameters():
                initialization.zeros_(parameter)
        elif isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=0.3)
        elif isinstance(module, nn.Linear):
            initialization.uniform_(module.weight, -(module.in_features**-0.5), module.in_features**-0.5)
            if module.bias is not None:
                initialization.zeros_(module.bias)
        else:
            super()._init_weights(module)


class GSNModel(GSNPreTrainedModel):
    """One vector per turn, from the word-level and then the turn-level encoder."""

    _keys_to_ignore_on_load_unexpected = [r"^classifier\.", r"^reply_decoder\.", r"^conditioner\."]

    def __init__(self, config: GSNConfig, word_encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.place_embeddings = self.speaker_embeddings = self.turn_encoder = None
        if config.has_pretrained_decoder:
            # Kept whole, because its two halves share their embeddings.
            self.encoder_decoder = word_encoder or build_encoder_decoder(config.word_config)
            self.place_embeddings = nn.Embedding(config.place_count, config.hidden_size)
        else:
            self.word_encoder = word_encoder or (
                BiLSTMEncoder(config) if config.word_config is None else build_encoder(config.word_config)
            )
        if config.speaker_embeddings:
            self.speaker_embeddings = nn.Embedding(config.max_context_turns + 1, config.hidden_size)
        if config.turn_encoder != "none":
            self.turn_encoder = GraphFlow(config) if config.turn_encoder == "graph" else TimeOrderGRU(config)
        self.post_init()

    def get_input_embeddings(self) -> Any:
        return self.get_word_encoder().get_input_embeddings()

    def get_word_encoder(self) -> Any:
        return self.encoder_decoder.get_encoder() if self.config.has_pretrained_decoder else self.word_encoder

    def places(self, is_turn: Tensor, answered: Tensor) -> Tensor:
        """Each turn's distance after its graph's answered turn, shifted so that none is negative."""
        graphs = is_turn.nonzero()[:, 0]
        return torch.arange(len(graphs), device=graphs.device) - answered[graphs] + self.config.max_context_turns - 1

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        speaker_ids: Tensor,
        turn_rows: Tensor,
        reply_edges: Tensor,
        speaker_edges: Tensor,
        answered: Tensor | None = None,
    ) -> GSNOutput:
        """Takes the tensors that `GSNProcessor` builds and describes."""
        size, is_turn = self.config.hidden_size, speaker_ids >= 0
        wanted = turn_rows if self.config.has_pretrained_decoder else None if answered is None else turn_rows[answered]
        vectors, words = encode_words(self.get_word_encoder(), input_ids, attention_mask, size, wanted)
        states = [vectors.index_select(0, turn_rows)]
        if self.place_embeddings is not None and answered is not None:
            # Marked with their places, the turns can pass on how they are linked to the answered one.
            places = self.place_embeddings(self.places(is_turn, answered))
            states = [nn.functional.layer_norm(states[0], (size,)) + places]
        if self.speaker_embeddings is not None:
            speakers = speaker_ids[is_turn].clamp(max=self.config.max_context_turns)
            states = [states[0] + self.speaker_embeddings(speakers)]
        if self.turn_encoder is not None:
            states += self.turn_encoder(states[0], is_turn, reply_edges, speaker_edges)
        grids = tuple(pad_by_mask(turns, is_turn) for turns in states)
        return GSNOutput(last_hidden_state=grids[-1], hidden_states=grids, word_states=words)


class GSNForTurnClassification(GSNPreTrainedModel, TurnClassifier):
    """GSN with a linear head on each turn's own vector and its state in the graph. It reads later turns."""

    def __init__(self, config: GSNConfig, word_encoder: PreTrainedModel | None = None) -> None:
        check_task(config, EMOTION, "this checkpoint")
        super().__init__(config)
        self.gsn = GSNModel(config, word_encoder)
        # The graph adds up its messages, so a turn's state grows with its number of neighbours.
        self.state_norm = nn.LayerNorm(config.hidden_size, elementwise_affine=False)
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(2 * config.hidden_size, len(config.id2label or ()))
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        speaker_ids: Tensor,
        turn_rows: Tensor,
        reply_edges: Tensor,
        speaker_edges: Tensor,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
    ) -> TurnClassifierOutput:
        """`labels` is (conversations, turns), -100 where unlabelled. `num_items_in_batch` counts a whole step's."""
        states = self.gsn(input_ids, attention_mask, speaker_ids, turn_rows, reply_edges, speaker_edges).hidden_states
        features = torch.cat([self.state_norm(states[0]), self.state_norm(states[-1])], -1)
        logits = self.classifier(self.dropout(features)) / self.config.calibration_temperature
        loss = None if labels is None else turn_loss(logits, labels, num_items_in_batch)
        return TurnClassifierOutput(loss=loss, logits=logits)


class GSNForResponseGeneration(GSNPreTrainedModel, ReplyWriter, GenerationMixin):
    """GSN, HRED or Seq2seq, with the paper's GRU decoder or with its backbone's own."""

    conversation_task = RESPONSE
    replies_per_batch = 64

    def __init__(self, config: GSNConfig, word_encoder: PreTrainedModel | None = None) -> None:
        check_task(config, RESPONSE, "this checkpoint")
        super().__init__(config)
        self.gsn = GSNModel(config, word_encoder)
        if config.has_pretrained_decoder:
            self.conditioner = TurnConditioner(config)
            self.replies_per_batch = 16  # pyright: ignore[reportAttributeAccessIssue]
        else:
            self.reply_decoder = AttentionDecoder(config)
        self.post_init()

    def remember(self, **graphs: Tensor) -> ReplyMemory | ContextWords:
        """Encodes the processor's graphs into what the decoder attends to."""
        output = self.gsn(**graphs)
        is_turn, answered = graphs["speaker_ids"] >= 0, graphs["answered"]
        if self.config.has_pretrained_decoder:
            is_word, places = graphs["attention_mask"][graphs["turn_rows"]].bool(), self.gsn.places(is_turn, answered)
            states, in_thread = output.last_hidden_state[is_turn], None
            if self.config.turn_encoder == "graph":
                speakers, links = graphs["speaker_ids"], graphs["reply_edges"]
                in_thread = thread_places(speakers, links, answered, self.config.speaker_flow)
            return self.conditioner(output.word_states, is_word, states, places, in_thread, is_turn)
        rows = torch.arange(len(answered), device=answered.device)
        columns = is_turn.nonzero()[answered, 1]
        turn_states = torch.stack([grid[rows, columns] for grid in output.hidden_states[1:] or output.hidden_states], 1)
        summary = output.last_hidden_state[rows, is_turn.sum(1) - 1 if self.config.turn_encoder == "hred" else columns]
        word_mask = graphs["attention_mask"][graphs["turn_rows"][answered]].bool()
        mask = nn.functional.pad(word_mask, (turn_states.shape[1], 0), value=True)
        return self.reply_decoder.remember(torch.cat([turn_states, output.word_states], 1), mask, summary)

    def forward(
        self,
        labels: Tensor | None = None,
        candidate_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        encoder_outputs: ReplyMemory | ContextWords | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **inputs: Any,
    ) -> ReplyOutput:
        """Takes the processor's tensors with `labels` for scores and a loss, or `decoder_input_ids` for logits."""
        memory = encoder_outputs or self.remember(**{name: inputs[name] for name in GRAPH_INPUTS})
        start = self.config.decoder_start_token_id
        if labels is None or candidate_mask is None:
            if decoder_input_ids is None:
                decoder_input_ids = torch.full((len(memory[0]), 1), start, device=memory[0].device)
            return ReplyOutput(logits=self._continue(decoder_input_ids, memory, inputs.get(CACHE_ARGUMENT)))

        real, owners = labels != IGNORED_LABEL, candidate_mask.nonzero()[:, 0]
        ids = nn.functional.pad(labels[:, :-1].clamp(min=0), (1, 0), value=start)
        if isinstance(memory, ContextWords):
            losses = reply_losses(self.gsn.encoder_decoder, ids, labels, memory, owners, start)
        else:
            logits = self.reply_decoder(self._embed(ids), real, memory, owners)
            losses = pad_by_mask(nn.functional.cross_entropy(logits, labels[real], reduction="none"), real).sum(1)
        return ReplyOutput(
            loss=step_mean(losses.sum(), real.sum(), num_items_in_batch),
            log_likelihoods=pad_by_mask(-losses, candidate_mask),
            token_counts=pad_by_mask(real.sum(1).float(), candidate_mask),
        )

    @torch.no_grad()
    def generate(self, **kwargs: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """transformers' `generate` on the processor's tensors, whose rows are turns and edges, not replies."""
        graphs = {name: kwargs.pop(name) for name in GRAPH_INPUTS}
        memory = self.remember(**graphs)
        if isinstance(memory, ContextWords):  # the context's tokens, for `encoder_no_repeat_ngram_size`
            ids, is_word = (graphs[name][graphs["turn_rows"]] for name in ("input_ids", "attention_mask"))
            kwargs["inputs"] = pad_by_mask(ids[is_word.bool()], memory.mask, self.config.decoder_start_token_id)
        if kwargs.get("use_cache", True):
            kwargs[CACHE_ARGUMENT] = ContextCache.empty() if self.config.has_pretrained_decoder else DynamicCache()
        return super().generate(encoder_outputs=memory, **kwargs)  # pyright: ignore[reportAttributeAccessIssue]

    def write_replies(self, prompts: Mapping[str, Tensor], **settings: Any) -> Tensor:
        return self.generate(**prompts, **settings)[:, 1:]

    def _embed(self, ids: Tensor) -> Tensor:
        return (self.reply_decoder.own_embeddings or self.gsn.get_input_embeddings())(ids)

    def _continue(self, ids: Tensor, memory: ReplyMemory | ContextWords, cache: Any) -> Tensor:
        """The logits after `ids`. A GRU's state is kept as a cache's keys, which beam search can reorder."""
        if isinstance(memory, ContextWords):
            return decoder_logits(
                self.gsn.encoder_decoder, ids, memory, self.config.decoder_start_token_id, cache
            ).float()
        state = cache.layers[0].keys[:, 0, -1] if cache is not None and cache.get_seq_length() else memory.start
        logits, state = self.reply_decoder.advance(self._embed(ids), state, memory)
        if cache is not None:
            keys = state[:, None, None].expand(-1, 1, ids.shape[1], -1)
            cache.update(keys, keys[..., :1], 0)
        return logits
