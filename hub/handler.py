"""Answers requests on Hugging Face Inference Endpoints. It keeps no state: send the whole conversation each time.

A repository holds a copy of this file, so it imports only transformers. `compm serve` reads requests with it too.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from transformers import AutoConfig, pipeline

EXAMPLE = '{"inputs": [{"speaker": "Ana", "text": "Hi"}]}'


class RequestError(ValueError):
    """A request that cannot be answered. The message says why, in one line."""


class Parameter(NamedTuple):
    """`kinds` are the types of JSON that it may have, and `low` and `high` bound a number."""

    meaning: str
    kinds: tuple[type, ...]
    low: float | None = None
    high: float | None = None

    def accepts(self, value: Any) -> bool:
        if type(value) not in self.kinds:
            return False
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)


EMOTION_PARAMETERS = {
    "last": Parameter("how many of the final turns to answer for, 1 or more", (int,), 1),
    "top_k": Parameter("how many scores to give for a turn, 1 or more", (int,), 1),
}
# A caller cannot ask for more work, such as thousands of beams.
REPLY_PARAMETERS = {
    "speaker": Parameter("the name of who replies", (str, int)),
    "reply_to": Parameter("the index of the turn to answer", (int,), 0),
    "persona": Parameter("sentences about who replies, as a list or a text", (list, str)),
    "candidates": Parameter("a list of replies to choose from", (list,)),
    "decoding": Parameter("greedy, beam, beam_sampling, nucleus or paper", (str,)),
    "seed": Parameter("a whole number of up to 64 bits, which makes sampling repeatable", (int,), -(2**63), 2**64 - 1),
    "max_new_tokens": Parameter("the most tokens in the reply, 1 or more", (int,), 1),
    "temperature": Parameter("a number from 0.001 to 100", (float, int), 0.001, 100),
    "top_p": Parameter("a number from 0 to 1", (float, int), 0, 1),
}


class Request(NamedTuple):
    inputs: Any
    parameters: dict[str, Any]


def read_request(body: Any, known: Mapping[str, Parameter]) -> Request:
    """Checks a request's JSON, all but its inputs, which the pipeline checks."""
    if not isinstance(body, dict) or "inputs" not in body:
        raise RequestError(f"the body has no 'inputs'; send {EXAMPLE}")
    for name in body.keys() - {"inputs", "parameters", "options"}:  # older Hub clients always send `options`
        raise RequestError(f"'{name}' is not a field of a request; use 'inputs' and 'parameters'")
    given = {} if body.get("parameters") is None else body["parameters"]
    if not isinstance(given, dict):
        raise RequestError(f"'parameters' must be an object with any of: {', '.join(known)}")
    parameters = {name: value for name, value in given.items() if value is not None}
    for name, value in parameters.items():
        if name not in known:
            raise RequestError(f"'{name}' is not a parameter; use: {', '.join(known)}")
        if not known[name].accepts(value):
            raise RequestError(f"'{name}' must be {known[name].meaning}")
    if isinstance(body["inputs"], str) and parameters.get("last", 1) > 1:
        raise RequestError(f"a string gets only its last turn's labels; for more, send a list of turns: {EXAMPLE}")
    return Request(body["inputs"], parameters)


def emotion_answer(request: Request, predictions: list[Any]) -> list[Any]:
    """Turns get a prediction each. A string, as a widget sends, gets its last turn's labels, best first."""
    last, top_k = request.parameters.get("last"), request.parameters.get("top_k")

    def best(scores: dict[str, float]) -> list[tuple[str, float]]:
        return sorted(scores.items(), key=lambda item: -item[1])[:top_k]

    if isinstance(request.inputs, str):
        scores = next((turn["scores"] for turn in reversed(predictions) if turn["scores"]), {})
        return [{"label": label, "score": score} for label, score in best(scores)]

    def trimmed(entry: Any) -> Any:
        if isinstance(entry, dict):
            return entry if top_k is None else {**entry, "scores": dict(best(entry["scores"]))}
        several = any(isinstance(item, list) for item in entry)
        return list(map(trimmed, entry if several or last is None else entry[-last:]))

    return trimmed(predictions)


def reply_answer(request: Request, generate: Any) -> Any:
    """Turns get `{"text", "score"}`. A string, as a widget sends, gets `[{"generated_text"}]`."""
    call = generate if isinstance(request.inputs, str) else generate.respond
    floats = {name: float(request.parameters[name]) for name in ("temperature", "top_p") if name in request.parameters}
    return call(request.inputs, **request.parameters | floats)  # `generate` refuses a whole number for these


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        self.labels_emotions = AutoConfig.from_pretrained(path, trust_remote_code=True).conversation_task == "emotion"
        task: Any = "text-classification" if self.labels_emotions else "text-generation"
        self.pipeline: Any = pipeline(task, model=path, trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> Any:
        if not self.labels_emotions:
            return reply_answer(read_request(data, REPLY_PARAMETERS), self.pipeline)
        request = read_request(data, EMOTION_PARAMETERS)
        return emotion_answer(request, self.pipeline(request.inputs))
