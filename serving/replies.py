"""Answers `/reply`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..data.exchanges import next_exchanges
from ..hub.handler import REPLY_PARAMETERS, Request, reply_answer
from ..pipelines.pipeline_response import CANDIDATES_PER_CALL, ConversationResponsePipeline, TextResponsePipeline
from .lanes import SLOW
from .limits import Limits, RefusalError
from .live_chat import is_plain_chat

MAX_CONVERSATIONS = 32


class ReplyAnswerer:
    route = "/reply"
    parameters = REPLY_PARAMETERS

    def __init__(self, loaded: ConversationResponsePipeline, limits: Limits) -> None:
        # The pipeline of the Hub's handler, which takes text with no speaker.
        self.generate = TextResponsePipeline(loaded.model, processor=loaded.processor, device=loaded.device)
        self.batch_size = loaded.model.replies_per_batch
        self._limits = limits

    def answer(self, requests: Sequence[Request], *, quick: bool) -> list[Any]:
        """Lists of turns with equal parameters share a call."""
        answers: list[Any] = [SLOW] * len(requests)
        alike = defaultdict(list)
        for index, request in enumerate(requests):
            conversations, candidates = self._checked_size(request)
            if quick and (conversations > 1 or candidates > CANDIDATES_PER_CALL):
                continue
            if is_plain_chat(request.inputs):
                alike[json.dumps(request.parameters, sort_keys=True)].append(index)
            else:
                answers[index] = reply_answer(request, self.generate)
        for indices in alike.values():
            joined = Request([requests[index].inputs for index in indices], requests[indices[0]].parameters)
            for index, reply in zip(indices, reply_answer(joined, self.generate), strict=True):
                answers[index] = reply
        return answers

    def _checked_size(self, request: Request) -> tuple[int, int]:
        """How many conversations it has, and how many candidates to score over all of them."""
        conversations = (
            1 if isinstance(request.inputs, str) else len(next_exchanges(request.inputs, None, None, None)[0])
        )
        if conversations > MAX_CONVERSATIONS:
            raise RefusalError(
                413, f"the request has {conversations:,} conversations; the limit is {MAX_CONVERSATIONS}"
            )
        candidates = conversations * len(request.parameters.get("candidates", ()))
        self._limits.check_turns(candidates, "candidates to score")
        return conversations, candidates
