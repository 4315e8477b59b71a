"""The HTTP routes of `compm serve`."""

import asyncio
import json
import logging
import secrets
import time
import traceback
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..data.conversation import printable
from ..errors import InputError
from ..hub.handler import EXAMPLE, RequestError, read_request
from ..pipelines.pipeline_emotion import ConversationEmotionPipeline
from . import spec
from .emotions import EmotionAnswerer
from .lanes import Answerer, Lanes
from .limits import CLIENT_GONE, LARGEST_BODIES_HELD, REFUSALS, UPLOAD_SECONDS, Limits, RefusalError
from .metrics import Metrics
from .replies import ReplyAnswerer

logger = logging.getLogger(__name__)

_LONGEST_LINE = 400
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def build_app(pipeline: Any, limits: Limits, api_key: str | None = None) -> FastAPI:
    """The service of an emotion or a reply pipeline. With `api_key`, only health and the docs are open to all."""
    metrics = Metrics()
    if isinstance(pipeline, ConversationEmotionPipeline):
        answerer, summary = EmotionAnswerer(pipeline, limits, metrics), "Label the turns of a conversation"
    else:
        answerer, summary = ReplyAnswerer(pipeline, limits), "Write the next turn of a conversation"
    service, keyed = _Service(answerer, limits, metrics, api_key), bool(api_key)
    security = {"security": [{"key": []}]} if keyed else {}

    app = FastAPI(title="compm", version=version("compm"), redoc_url=None)
    operation = spec.operation(answerer.route, answerer.parameters, keyed=keyed) | security
    app.post(answerer.route, summary=summary, operation_id=answerer.route[1:], openapi_extra=operation)(service.answer)
    app.post("/", include_in_schema=False)(service.answer)  # where Inference Endpoints' clients send

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, however full the queue is."""
        return {"status": "ok"}

    guarded = {"responses": spec.refusals([401]), **security} if keyed else None

    @app.get("/metrics", name="metrics", response_class=PlainTextResponse, openapi_extra=guarded)
    async def figures(request: Request) -> Response:
        """Counts and times, in Prometheus's format."""
        service.check_key(request)
        return Response(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")

    @app.exception_handler(RefusalError)
    async def refused(_: Request, error: RefusalError) -> Response:
        return _error(error.status, str(error))

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, error: HTTPException) -> Response:
        line = f"this server takes POST {answerer.route}, and GET /health, /metrics, /docs and /openapi.json"
        return _error(error.status_code, line, error.headers)

    if keyed:
        app.openapi().setdefault("components", {})["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return app


class _Service:
    """Admits requests to the model's lanes. Only the event loop's thread touches it."""

    def __init__(self, answerer: Answerer, limits: Limits, metrics: Metrics, api_key: str | None) -> None:
        self._parameters, self._limits, self._metrics, self._api_key = answerer.parameters, limits, metrics, api_key
        self._lanes = Lanes(answerer, metrics)
        self._queued = self._held_bytes = 0
        metrics.queue.set_function(lambda: self._queued)

    def check_key(self, request: Request) -> None:
        if self._api_key:
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            right = secrets.compare_digest(key.strip().encode("latin-1"), self._api_key.encode())
            if not (right and scheme.lower() == "bearer"):
                raise RefusalError(401, "send this server's API key in the header 'Authorization: Bearer KEY'")

    async def answer(self, request: Request) -> Response:
        start, body = time.perf_counter(), bytearray()
        try:
            self.check_key(request)
            await self._receive(request, body)
            response = _json(200, await self._ask_model(request, body))
            self._metrics.seconds.observe(time.perf_counter() - start)
        except RefusalError as error:
            response = _error(error.status, str(error))
        except (InputError, RequestError) as error:
            response = _error(422, str(error))
        except Exception as error:
            # Without the exception's own words, which may quote a message.
            logger.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            response = _error(500, "the model failed on this request; the server's log says where")
        finally:
            self._held_bytes -= len(body)
        self._metrics.requests.labels(response.status_code).inc()
        return response

    async def _receive(self, request: Request, body: bytearray) -> None:
        async def read() -> None:
            async for chunk in request.stream():
                body.extend(chunk)
                self._held_bytes += len(chunk)
                self._limits.check_body(len(body))
                self._check_room()

        self._limits.check_body(int(request.headers.get("content-length", 0)))
        self._check_room()
        try:
            await asyncio.wait_for(read(), UPLOAD_SECONDS)
        except ClientDisconnect:
            raise RefusalError(CLIENT_GONE, "the client hung up") from None
        except asyncio.TimeoutError:
            raise RefusalError(408, f"the body did not arrive within {UPLOAD_SECONDS} seconds") from None

    def _check_room(self) -> None:
        if self._queued >= self._limits.queue or self._held_bytes > LARGEST_BODIES_HELD * self._limits.body_bytes:
            raise RefusalError(429, "the model is overloaded; send the request again in a moment")

    async def _ask_model(self, request: Request, body: bytearray) -> Any:
        self._check_room()
        try:
            parsed = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise RequestError(f"the body is not JSON ({error}); send {EXAMPLE}") from None
        asked = read_request(parsed, self._parameters)
        self._limits.check_inputs(asked.inputs)
        hang_up = asyncio.create_task(_until_disconnected(request))
        self._queued += 1
        try:
            return await self._lanes.answer(asked, len(body), hang_up.done)
        finally:
            self._queued -= 1
            hang_up.cancel()


async def _until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _json(status: int, content: Any, headers: Mapping[str, str] | None = None) -> Response:
    # Half an emoji, which UTF-8 cannot hold, goes back as the escape that it came as.
    text = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Response(text.encode(errors="backslashreplace"), status, headers, "application/json")


def _error(status: int, line: str, headers: Mapping[str, str] | None = None) -> Response:
    content = {"error": printable(line[:_LONGEST_LINE]), "error_type": REFUSALS[status][0]}
    return _json(status, content, headers or _HEADERS.get(status))
