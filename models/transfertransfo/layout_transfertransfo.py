"""Lays out persona, history and candidate replies as tokens, positions and dialogue states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ...data.exchanges import Exchange
from ...errors import InputError
from ..base.token_rows import IGNORED_LABEL

PERSONA_STATE, REPLIER_STATE, OTHER_STATE = range(3)
STATE_COUNT = 3


@dataclass
class Tokens:
    """A run of tokens. A candidate's have its number, from 1, and the length of the context that they see."""

    input_ids: list[int] = field(default_factory=list)
    position_ids: list[int] = field(default_factory=list)
    token_type_ids: list[int] = field(default_factory=list)
    candidate_ids: list[int] = field(default_factory=list)
    context_lengths: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.input_ids)

    def add(
        self,
        ids: Sequence[int],
        position: int,
        state: int,
        candidate: int = 0,
        context_length: int = 0,
        labels: Sequence[int] = (),
    ) -> None:
        self.input_ids += ids
        self.position_ids += range(position, position + len(ids))
        self.token_type_ids += [state] * len(ids)
        self.candidate_ids += [candidate] * len(ids)
        self.context_lengths += [context_length] * len(ids)
        self.labels += [*labels, *[IGNORED_LABEL] * (len(ids) - len(labels))]

    def followed_by(self, others: "Tokens") -> "Tokens":
        return Tokens(**{name: values + vars(others)[name] for name, values in vars(self).items()})


@dataclass
class Layout:
    """`<bos>`, the persona, then each turn after its speaker's token; the replier is `<speaker1>`."""

    pieces: Callable[[Sequence[str]], list[list[int]]]
    markers: Mapping[str, int]
    room: int
    turns: int
    shares_persona_positions: bool

    def context(self, exchange: Exchange) -> tuple[Tokens, int]:
        """The persona and as many whole turns as fit, up to the one answered, and the reply's first position."""
        persona = self.pieces(exchange.conversation.persona)
        persona_length = 1 + sum(map(len, persona))
        if persona_length > (limit := self.room * 2 // 3):
            raise InputError(f"the persona has {persona_length - 1:,} tokens; this model's limit is {limit - 1}")
        context = Tokens()
        context.add([self.markers["<bos>"]], 0, PERSONA_STATE)
        for sentence in persona:
            context.add(sentence, 1 if self.shares_persona_positions else len(context), PERSONA_STATE)
        position = 1 + max(context.position_ids)

        turns = exchange.conversation.turns[max(0, exchange.reply_to + 1 - self.turns) : exchange.reply_to + 1]
        room = self.room - persona_length
        history = [pieces[1 - room :] for pieces in self.pieces([turn.text for turn in turns])]
        while sum(map(len, history)) + len(history) > room:
            del history[0]
        for turn, pieces in zip(turns[-len(history) :], history, strict=True):
            own = turn.speaker == exchange.speaker
            marker = self.markers["<speaker1>" if own else "<speaker2>"]
            context.add([marker, *pieces], position, REPLIER_STATE if own else OTHER_STATE)
            position += 1 + len(pieces)
        return context, position

    def prompt(self, exchange: Exchange) -> Tokens:
        context, position = self.context(exchange)
        context.add([self.markers["<speaker1>"]], position, REPLIER_STATE)
        return context

    def candidate_rows(
        self,
        exchanges: Sequence[Exchange],
        candidates: Sequence[Sequence[str]],
        likelihoods: int | None,
        max_reply_length: int,
        max_row_length: int,
    ) -> list[Tokens]:
        """Rows of a context followed by candidates. A later exchange joins a row if its context extends the row's."""
        rows: list[tuple[Tokens, Tokens]] = []
        latest_row: dict[str, int] = {}
        number = 0
        for exchange, texts in zip(exchanges, candidates, strict=True):
            context, position = self.context(exchange)
            for index, pieces in enumerate(self.pieces(texts)):
                number += 1
                end = [self.markers["<eos>"]]
                ids = [self.markers["<speaker1>"], *pieces[:max_reply_length], *end, self.markers["<cls>"]]
                # A reply that was cut does not end there.
                labels = (
                    [IGNORED_LABEL, *pieces, *end] if len(pieces) <= max_reply_length else [IGNORED_LABEL, *ids[1:-2]]
                )
                row = latest_row.get(exchange.speaker)
                if row is None or not _can_join(*rows[row], context, max_row_length - len(ids)):
                    row = latest_row[exchange.speaker] = len(rows)
                    rows.append((context, Tokens()))
                rows[row] = (context, rows[row][1])
                scored = likelihoods is None or index < likelihoods
                rows[row][1].add(ids, position, REPLIER_STATE, number, len(context), labels if scored else ())
        return [context.followed_by(replies) for context, replies in rows]


def _can_join(row_context: Tokens, row_replies: Tokens, context: Tokens, room: int) -> bool:
    shared = len(row_context)
    return (
        len(context) + len(row_replies) <= room
        and context.input_ids[:shared] == row_context.input_ids
        and context.position_ids[:shared] == row_context.position_ids
    )
