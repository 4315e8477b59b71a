"""The `conversation-response` pipeline: a conversation in, its next turn out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers import BatchFeature

from ..data.conversation import Conversation, as_conversation, as_text
from ..data.exchanges import ASSISTANT, Exchange, next_exchanges
from ..errors import InputError
from ..models.base.configuration_base import RESPONSE
from ..models.base.decoding import generation_settings, seeded
from ..models.base.modeling_base import ReplyWriter
from ..models.base.processing_base import ReplyProcessor
from .pipeline_base import ConversationPipeline, as_stream, check_truncation, is_lone_message

MAX_CANDIDATES = 10_000
CANDIDATES_PER_CALL = 128
# Beams can be read back as the same tokens. The first wins then, or rounding, and so batch mates, would choose.
TIE = 1e-4

# A question mark or, since chats often leave it out, an English question's first word.
_QUESTION = re.compile(
    r"[?\uff1f\u061f]|(^|[.,!] ?)(what|where|who|when|why|how|which|do|does|did|are|is|have|can|any|tell)\b",
    re.IGNORECASE,
)

_OWN_SETTINGS = ("speaker", "reply_to", "persona", "candidates", "seed")

Reply = dict[str, Any]


@dataclass
class CandidateScores:
    """One entry per candidate of an exchange. The end token is counted among the tokens."""

    log_likelihoods: Tensor
    token_counts: Tensor
    choice_logits: Tensor | None

    @property
    def per_token(self) -> Tensor:
        return self.log_likelihoods / self.token_counts.clamp(min=1)

    @property
    def preference(self) -> Tensor:
        """What candidates are ranked by: the classifier's scores, if the model has one."""
        return self.per_token if self.choice_logits is None else self.choice_logits


class ConversationResponsePipeline(ConversationPipeline):
    """Writes the next turn of a conversation, or picks it from candidates.

    ```python
    >>> respond = compm.response_pipeline()
    >>> respond("Ana: Do you have any pets?", persona=["I have two dogs."], seed=0)["text"]
    ```
    """

    conversation_task = RESPONSE

    model: ReplyWriter
    processor: ReplyProcessor

    def __call__(self, inputs: Any, **settings: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Returns `{"text", "score"}` for one conversation, a list for several, and an iterator for a generator.

        Keyword Args:
            speaker: Who replies. By default the latest speaker other than the one answered.
            reply_to: The index of the turn being answered. By default the last.
            persona: Sentences about the one who replies, in place of the conversation's own.
            candidates: Replies to choose from. The result gains `ranking`, all of them with the best first, and a
                score is a candidate's share among them. A written reply's is its mean probability per token.
            decoding: "greedy", "beam", "beam_sampling", "nucleus" or TransferTransfo's "paper". By default the model's.
            persona_focus: Answers a question from only this many persona sentences, the most relevant. 0 is all.
            copies_persona: Whether the n-gram filter spares the persona.
            streamer: A transformers streamer, which gets the tokens as they come. It needs a decoding without beams.
            seed: Makes sampling repeatable, whichever other conversations are in the call.
            others: Settings of `generate`, such as `temperature` or `no_repeat_ngram_size`.
        """
        settings = self.call_settings(settings)
        settings.pop("truncation", None)
        inputs, arriving = as_stream(inputs, self.batch_size)
        if arriving is None:
            return self._answer(inputs, **settings)
        return (answer for batch in arriving for answer in self._answer(batch, **settings))

    def check_settings(self, decoding: str | None = None, truncation: Any = True, **settings: Any) -> None:
        check_truncation(truncation)
        if settings.get("persona") and not self.model.config.reads_persona:
            raise InputError(f"a {self.model.config.model_type} model reads no persona; leave it out")
        generation_settings(
            self.model, decoding, {name: v for name, v in settings.items() if name not in _OWN_SETTINGS}
        )

    def _answer(
        self,
        inputs: Any,
        speaker: str | None = None,
        reply_to: int | None = None,
        persona: str | Sequence[str] | None = None,
        candidates: Sequence[str] | None = None,
        decoding: str | None = None,
        seed: int | None = None,
        **generate_kwargs: Any,
    ) -> Any:
        exchanges, single = next_exchanges(inputs, speaker, reply_to, persona)
        if candidates is not None:
            replies = self._rank(exchanges, _as_candidates(candidates))
        elif seed is None and generate_kwargs.get("streamer") is None:
            replies = list(self.write(exchanges, decoding, **generate_kwargs))
        else:
            replies = []
            for exchange in exchanges:
                with seeded(seed, self.device):
                    replies += self.write([exchange], decoding, **generate_kwargs)
        return replies[0] if single else replies

    def write(self, exchanges: Sequence[Exchange], decoding: str | None = None, **overrides: Any) -> Iterator[Reply]:
        """Yields each exchange's reply. A model with a classifier re-ranks its finished beams."""
        settings = generation_settings(self.model, decoding, overrides)
        weight = self.model.config.rerank_weight if self.model.config.has_choice_head else 0
        count = settings["num_return_sequences"] = settings["num_beams"] if weight else 1
        focus = settings.pop("persona_focus", 0)
        for batch in (self.focused(whole, focus) for whole in self._batches(exchanges)):
            with seeded(None, self.device), torch.no_grad():
                ids = self.model.write_replies(self.preprocess(batch).to(self.device), **settings)
            texts = self.processor.decode_replies(ids)
            finalists = [list(dict.fromkeys(texts[start : start + count])) for start in range(0, len(texts), count)]
            for options, scores in zip(finalists, self.measure(batch, finalists), strict=True):
                choice = 0 if scores.choice_logits is None else weight * scores.choice_logits
                merit = scores.per_token + choice
                best = int((merit >= merit.max() - TIE).int().argmax())
                yield self.postprocess(options[best], scores.per_token[best].exp())

    def focused(self, exchanges: Sequence[Exchange], count: int) -> list[Exchange]:
        """After a question, cuts the persona to the `count` sentences that best answer it. 0 keeps all.

        The classifier picks them from the question alone: given the persona, it would favour any sentence of it.
        """
        focused = list(exchanges)
        longer = {
            index: e
            for index, e in enumerate(exchanges)
            if 0 < count < len(e.conversation.persona) and _QUESTION.search(e.conversation.turns[e.reply_to].text)
        }
        if not longer:
            return focused
        self.preprocess(exchanges)  # refuses a persona past the model's limit
        personas = [exchange.conversation.persona for exchange in longer.values()]
        measured = self.measure(list(map(_answered_turn_alone, longer.values())), personas, likelihoods=0)
        for (index, exchange), persona, scores in zip(longer.items(), personas, measured, strict=True):
            kept = tuple(persona[place] for place in sorted(scores.preference.topk(count).indices.tolist()))
            focused[index] = replace(exchange, conversation=replace(exchange.conversation, persona=kept))
        return focused

    def measure(
        self, exchanges: Sequence[Exchange], candidates: Sequence[Sequence[str]], likelihoods: int | None = None
    ) -> Iterator[CandidateScores]:
        """Yields the scores of each exchange's candidates. The first `likelihoods` get theirs; by default all do."""
        for batch, options in zip(self._batches(exchanges), self._batches(candidates), strict=True):
            parts: list[list[CandidateScores]] = [[] for _ in batch]
            for start in range(0, max(map(len, options)), CANDIDATES_PER_CALL):
                chosen = [texts[start : start + CANDIDATES_PER_CALL] for texts in options]
                left = None if likelihoods is None else max(likelihoods - start, 0)
                output: Any = self.forward(self.processor.collate([self.processor.encode_replies(batch, chosen, left)]))
                for row, texts in enumerate(chosen):
                    parts[row].append(_row_of(output, row, len(texts)))
            yield from map(_joined, parts)

    def preprocess(self, input_: Sequence[Exchange], **_: Any) -> BatchFeature:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.processor.prompts(input_)

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        return self.model(**input_tensors)

    def postprocess(self, text: str, score: Tensor) -> Reply:  # pyright: ignore[reportIncompatibleMethodOverride]
        return {"text": text, "score": float(score)}

    def _rank(self, exchanges: Sequence[Exchange], candidates: list[str]) -> list[Reply]:
        likelihoods = 0 if self.model.config.has_choice_head else None
        replies = []
        for scores in self.measure(exchanges, [candidates] * len(exchanges), likelihoods):
            logits = scores.preference
            shares, order = logits.softmax(0), logits.argsort(descending=True, stable=True).tolist()
            ranking = [self.postprocess(candidates[index], shares[index]) for index in order]
            replies.append({**ranking[0], "ranking": ranking})
        return replies

    def _batches(self, items: Sequence[Any]) -> list[Sequence[Any]]:
        size = self.batch_size or self.model.replies_per_batch
        return [items[start : start + size] for start in range(0, len(items), size)]


class TextResponsePipeline(ConversationResponsePipeline):
    """What `pipeline("text-generation")` loads. It answers in that task's shape, and takes text with no speaker."""

    def respond(self, inputs: Any, **settings: Any) -> Any:
        """What the `conversation-response` pipeline returns."""
        settings = {
            name: v
            for name, v in self.call_settings(settings).items()
            if name not in ("truncation", "return_full_text")
        }
        return super()._answer(inputs, **settings)

    def check_settings(self, return_full_text: bool | None = None, **settings: Any) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        super().check_settings(**settings)

    def _answer(self, inputs: Any, return_full_text: bool | None = None, **settings: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """By default, messages with roles come back followed by the reply. Other input gets the reply alone."""
        if isinstance(inputs, list | tuple) and all(isinstance(item, str | list) for item in inputs):
            return [self._answer(item, return_full_text, **settings) for item in inputs]
        alone = isinstance(inputs, str) and is_lone_message(inputs)
        text = super()._answer([{"role": "user", "content": inputs}] if alone else inputs, **settings)["text"]
        has_roles = isinstance(inputs, list) and isinstance(inputs[0], Mapping) and "role" in inputs[0]
        if not (has_roles if return_full_text is None else return_full_text):
            return [{"generated_text": text}]
        if isinstance(inputs, str):
            return [{"generated_text": f"{inputs}\n{text}"}]
        speaker = settings.get("speaker") or ASSISTANT
        reply = {"role": speaker, "content": text} if has_roles else {"speaker": speaker, "text": text}
        return [{"generated_text": [*(inputs if isinstance(inputs, list) else as_conversation(inputs).turns), reply]}]


def _answered_turn_alone(exchange: Exchange) -> Exchange:
    turn = replace(exchange.conversation.turns[exchange.reply_to], reply_to=None)
    return Exchange(Conversation((turn,)), heard=1, speaker=exchange.speaker, reply_to=0)


def _as_candidates(candidates: Any) -> list[str]:
    if isinstance(candidates, str | bytes | Mapping) or not hasattr(candidates, "__len__"):
        raise InputError(f"candidates is a {type(candidates).__name__}; give a list of replies")
    if not 1 <= len(candidates) <= MAX_CANDIDATES:
        raise InputError(f"there are {len(candidates):,} candidates; give 1 to {MAX_CANDIDATES:,}")
    return list(map(as_text, candidates))


def _row_of(output: Mapping[str, Tensor], row: int, count: int) -> CandidateScores:
    choices = output["choice_logits"][row, :count] if "choice_logits" in output else None
    return CandidateScores(output["log_likelihoods"][row, :count], output["token_counts"][row, :count], choices)


def _joined(parts: Sequence[CandidateScores]) -> CandidateScores:
    choices = [part.choice_logits for part in parts if part.choice_logits is not None]
    return CandidateScores(
        torch.cat([part.log_likelihoods for part in parts]),
        torch.cat([part.token_counts for part in parts]),
        torch.cat(choices) if choices else None,
    )
