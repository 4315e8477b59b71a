"""Runs a reply model over conversations and scores it."""

import json
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ..data.atomic import replacing
from ..data.conversation import Conversation, Turn, encodable
from ..data.exchanges import Exchange, exchanges_in
from ..errors import InputError
from ..models.base.decoding import seeded
from ..pipelines.pipeline_response import ConversationResponsePipeline
from .distractors import Distractors
from .reply_intervals import Record, likelihood_counts, likelihood_scores, reply_intervals
from .reply_scores import describe_scorers, text_scores

CANDIDATES = 20
GROUPS = {"two_speaker": "Two speakers or one", "multi_party": "Three or more"}


def evaluate_replies(
    respond: ConversationResponsePipeline,
    conversations: Sequence[Conversation],
    *,
    sample: int = 0,
    seed: int = 0,
    shuffle: str | None = None,
    perplexity_only: bool = False,
    decoding: str | None = None,
    track: Callable[[Iterable[Any], str, int], Iterable[Any]] = lambda items, title, total: items,
) -> tuple[dict[str, Any], list[Record]]:
    """The report, and a record per reply.

    Args:
        respond: The model's pipeline.
        conversations: The data. Sampled distractors come from all of it.
        sample: Scores only this many replies, from whole conversations drawn at random; 0 scores all.
        seed: Fixes the sample, the distractors, the shuffle and the decoding.
        shuffle: A control: "links" draws the context's reply links at random, and "personas" gives each conversation
            another one's.
        perplexity_only: Leaves out ranking and writing.
        decoding: As in the pipeline.
        track: Wraps each long loop, to show progress.
    """
    scorers = {} if perplexity_only else describe_scorers()
    everything = [exchanges for exchanges in map(exchanges_in, conversations) if exchanges]
    if not everything:
        raise InputError("the data has no reply to score: each conversation needs two turns or more")
    chosen = _sampled(everything, sample, random.Random(seed))
    if shuffle is not None:
        chosen = _shuffled(chosen, everything, shuffle, random.Random(seed))
    exchanges = list(chain(*chosen))
    records = [record for number, exchanges in enumerate(chosen) for record in _records(exchanges, number)]

    ranks, classifies = not perplexity_only, respond.model.config.has_choice_head
    pool, draw = Distractors(chain(*everything) if ranks else ()), random.Random(seed)
    candidates = [pool.candidates(exchange, CANDIDATES - 1 if ranks else 0, draw) for exchange in exchanges]
    measured = track(
        respond.measure(exchanges, candidates, likelihoods=1 if classifies else None), "Scoring", len(records)
    )
    for record, scores in zip(records, measured, strict=True):
        record |= {"log_likelihood": float(scores.log_likelihoods[0]), "tokens": int(scores.token_counts[0])}
        if ranks:
            merits = scores.preference
            record["rank"] = int((merits >= merits[0]).sum())  # a tie counts against the true reply
    report: dict[str, Any] = {"available_replies": sum(map(len, everything)), "shuffle": shuffle, "scorers": scorers}
    if ranks:
        stored = sum(bool(exchange.distractors) for exchange in exchanges)
        report["candidates"] = {"fewest": min(map(len, candidates)), "sampled_for": len(exchanges) - stored}

    if not perplexity_only:
        order = sorted(range(len(exchanges)), key=lambda index: exchanges[index].heard)  # like lengths pad less
        blind = [replace(exchanges[index], reply="", distractors=()) for index in order]
        with seeded(seed, respond.device):
            for index, reply in zip(order, track(respond.write(blind, decoding), "Writing", len(order)), strict=True):
                records[index]["written"] = reply["text"]
    report = _summary(records) | report
    return report | {name: _summary(group) for name, group in by_speakers(records).items()}, records


def by_speakers(records: Sequence[Record]) -> dict[str, list[Record]]:
    """The records of each of `GROUPS`, or nothing if all are of one."""
    groups = [[record for record in records if (record["speakers"] > 2) == many] for many in (False, True)]
    return dict(zip(GROUPS, groups, strict=True)) if all(groups) else {}


def write_generations(path: Path, records: Iterable[Record]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(encodable(json.dumps(record, ensure_ascii=False)) + "\n" for record in records)


def _sampled(conversations: list[list[Exchange]], sample: int, draw: random.Random) -> list[list[Exchange]]:
    if not 0 < sample < sum(map(len, conversations)):
        return conversations
    chosen = []
    for exchanges in draw.sample(conversations, len(conversations)):
        if sample > 0:
            chosen.append(exchanges[:sample])
            sample -= len(exchanges)
    return chosen


def _shuffled(
    chosen: list[list[Exchange]], everything: list[list[Exchange]], what: str, draw: random.Random
) -> list[list[Exchange]]:
    """The exchanges with their links or personas drawn at random. Each reply still answers its true turn."""
    personas = list({frozenset(e[0].conversation.persona): e[0].conversation.persona for e in everything}.values())
    if what == "personas" and sum(map(bool, personas)) < 2:
        raise InputError("shuffling personas needs conversations with two different personas or more")
    shuffled = []
    for exchanges in chosen:
        conversation = exchanges[0].conversation
        if what == "links":
            turns = [_relinked(turn, index, draw) for index, turn in enumerate(conversation.turns)]
            conversation = replace(conversation, turns=tuple(turns))
        else:
            drawn = draw.sample(personas, min(3, len(personas)))  # at most one is empty and one its own
            other = next(persona for persona in drawn if persona and set(persona) != set(conversation.persona))
            conversation = replace(conversation, persona=other)
        shuffled.append([replace(exchange, conversation=conversation) for exchange in exchanges])
    return shuffled


def _relinked(turn: Turn, index: int, draw: random.Random) -> Turn:
    """One of the eight turns before, so that most links stay inside a reply's context, as true ones do."""
    return replace(turn, reply_to=draw.randrange(max(0, index - 8), index)) if index else turn


def _records(exchanges: Sequence[Exchange], number: int) -> list[Record]:
    conversation = exchanges[0].conversation
    speakers = len({turn.speaker for turn in conversation.turns})
    shared = {"conversation": conversation.id, "conversation_number": number, "speakers": speakers}
    return [
        {
            **shared,
            "turn": exchange.heard,
            "answers": conversation.turns[exchange.reply_to].text,
            "true": exchange.reply,
        }
        for exchange in exchanges
    ]


def _summary(records: Sequence[Record]) -> dict[str, Any]:
    summary: dict[str, Any] = {"replies": len(records), "tokens": sum(record["tokens"] for record in records)}
    summary |= likelihood_scores(likelihood_counts(records).sum(0))
    if "written" in records[0]:
        summary |= text_scores(written=[r["written"] for r in records], true=[r["true"] for r in records])
    return summary | {"intervals": reply_intervals(records)}
