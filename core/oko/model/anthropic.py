"""Anthropic's Messages API. Its compatible endpoint promises neither a schema nor a cache."""

from dataclasses import dataclass

from oko.fields import Record, fields_of, text_of
from oko.model import caching, chat
from oko.model.exchange import ModelClient, Reply, Request
from oko.model.failures import ItemFailure, ServiceFailure, TooLong
from oko.model.keyed import KeyedService
from oko.model.sorting import failure_of
from oko.model.transport import Response, Transport
from oko.settings import Settings

_PATH = "/v1/messages"
_VERSION = {"anthropic-version": "2023-06-01"}
# A limit is required, and thinking counts against it. Only what is used is paid for.
_MOST_REPLY_TOKENS = 32_000


@dataclass(frozen=True)
class Anthropic(KeyedService):
    provider = "anthropic"
    models_path = "/v1/models?limit=1000"

    def client(self, settings: Settings) -> ModelClient:
        return AnthropicClient(self, settings.limits.reply_seconds)

    def transport(self, seconds: float) -> Transport:
        return Transport(self.origin, self.key, seconds, lambda body: _VERSION)


class AnthropicClient:
    def __init__(self, service: Anthropic, reply_seconds: float) -> None:
        self._service = service
        self._transport = service.transport(reply_seconds)
        self.calls = self._transport.calls

    def ask(self, request: Request) -> Reply:
        service = self._service
        response = self._transport.post(_PATH, service.with_own_fields(self._body(request)))
        if response.status != 200:
            raise failure_of(service.origin, request.question, response)
        return self._transport.reply(self._text_in(response, request.question), service.model)

    def probe(self) -> None:
        chat.probe(self, self._service.name)

    def _body(self, request: Request) -> Record:
        body: Record = {
            "model": self._service.model,
            "max_tokens": _MOST_REPLY_TOKENS,
            "messages": [{"role": "user", "content": request.material}],
        }
        if request.instructions:
            body["system"] = caching.for_anthropic(request)
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        return body

    def _text_in(self, response: Response, asked: str) -> str:
        """Returns the answer's text, or raises if it is missing, declined or unfinished."""
        blocks, ending = response.fields.get("content"), response.fields.get("stop_reason")
        model = self._service.model
        if not isinstance(blocks, list):
            raise ServiceFailure(
                f"{self._service.origin} answered no message: {response.excerpt}; "
                "check its address with `oko model-service show`"
            )
        if ending == "refusal":
            raise ItemFailure(f"{model} declined the {asked}")
        if ending not in ("end_turn", "stop_sequence"):
            kind = TooLong if ending == "model_context_window_exceeded" else ItemFailure
            raise kind(f"{model} left the {asked} unfinished ({text_of(ending)[:40]})")
        said = (block for block in map(fields_of, blocks) if block.get("type") == "text")
        return "".join(text_of(block.get("text")) for block in said)
