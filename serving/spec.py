"""What `/openapi.json` says of the bodies. The pipelines check them, as they do a call's in Python."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..hub.handler import Parameter
from .limits import REFUSALS

Schema = dict[str, Any]

_JSON_TYPES = {int: "integer", float: "number", str: "string", list: "array"}
_TEXT, _NUMBER = {"type": "string"}, {"type": "number"}
_EXAMPLE = {"inputs": [{"speaker": "Ana", "text": "I got the job!"}, {"speaker": "Ben", "text": "You did?!"}]}


def _record(title: str, **fields: Schema) -> Schema:
    return {"title": title, "type": "object", "properties": fields, "required": list(fields)}


def _list(title: str, *kinds: Schema) -> Schema:
    return {"title": title, "type": "array", "items": kinds[0] if len(kinds) == 1 else {"anyOf": list(kinds)}}


_TURNS = _list("Turns", _record("Turn", speaker=_TEXT, text=_TEXT), _record("Message", role=_TEXT, content=_TEXT))
_ONE = [_TURNS, _record("Conversation", turns=_TURNS), {"title": "A transcript or one message", **_TEXT}]
_INPUTS = {"anyOf": [*_ONE, _list("Several conversations", *_ONE)]}

_PREDICTION = _record(
    "Prediction",
    speaker=_TEXT,
    text=_TEXT,
    label={"type": ["string", "null"]},
    score={"type": ["number", "null"]},
    scores={"type": "object", "additionalProperties": _NUMBER},
)
_PREDICTIONS = _list("A prediction per turn", _PREDICTION)
_REPLY = _record("Reply", text=_TEXT, score=_NUMBER)
_REPLY["properties"]["ranking"] = _list("The candidates, best first", _record("Candidate", text=_TEXT, score=_NUMBER))

_ANSWERS = {
    "/predict": [
        _PREDICTIONS,
        _list("For a string, its last turn's labels", _record("Label", label=_TEXT, score=_NUMBER)),
        _list("For several conversations or messages", _PREDICTIONS, _PREDICTION),
    ],
    "/reply": [
        _REPLY,
        _list("For a string", _record("Text", generated_text=_TEXT)),
        _list("For several conversations", _REPLY),
    ],
}


def operation(route: str, parameters: Mapping[str, Parameter], *, keyed: bool) -> Schema:
    """The request and the responses of a model's route."""
    named = {name: _parameter(parameter) for name, parameter in parameters.items()}
    body: Schema = {**_record("Request", inputs=_INPUTS), "examples": [_EXAMPLE]}
    body["properties"]["parameters"] = {"type": "object", "properties": named, "additionalProperties": False}
    answer = {"description": "The model's answer.", "content": _json({"anyOf": _ANSWERS[route]})}
    return {
        "requestBody": {"required": True, "content": _json(body)},
        "responses": {"200": answer, **refusals([*([401] if keyed else []), 408, 413, 422, 429, 500])},
    }


def refusals(statuses: Iterable[int]) -> dict[str, Schema]:
    error = _json(_record("Error", error=_TEXT, error_type=_TEXT))
    return {str(status): {"description": REFUSALS[status][1], "content": error} for status in statuses}


def _parameter(parameter: Parameter) -> Schema:
    bounds = {"minimum": parameter.low, "maximum": parameter.high}
    return {
        "description": parameter.meaning,
        "type": [_JSON_TYPES[kind] for kind in parameter.kinds],
        **({"items": _TEXT} if list in parameter.kinds else {}),
        **{name: bound for name, bound in bounds.items() if bound is not None},
    }


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
