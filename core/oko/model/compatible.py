"""Any OpenAI-compatible chat-completions service."""

import json
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from oko.fields import Record
from oko.model import chat
from oko.model.caching import with_caching
from oko.model.exchange import ModelClient, Reply, Request
from oko.model.failures import TooLong
from oko.model.keyed import KeyedService
from oko.model.origins import versioned_url
from oko.model.sorting import error_in, failure_of, refuses_schemas
from oko.model.transport import Response, Transport
from oko.settings import Settings

_WORD_OR_SIGNS = re.compile(r"\w+|[^\w\s]+")
# No window is so small that cutting to it leaves fewer tokens.
_LEAST_CUT_TOKENS = 1000

# The routes that refused a schema in this process, and then answered without one.
_without_schemas: set[str] = set()


@dataclass(frozen=True)
class Compatible(KeyedService):
    provider = "openai-compatible"

    def client(self, settings: Settings) -> ModelClient:
        return CompatibleClient(self, settings.limits.reply_seconds)

    def transport(self, seconds: float) -> Transport:
        return Transport(self.origin, self.key, seconds, url_of=self._url_of)

    def _url_of(self, origin: str, path: str) -> str:
        """A bare host gets the path under which its provider serves."""
        is_bare = not urlsplit(origin).path.strip("/")
        base = origin.rstrip("/") + urlsplit(self.habits.origin).path if is_bare else origin
        return versioned_url(base, path)


class CompatibleClient:
    def __init__(self, service: Compatible, reply_seconds: float) -> None:
        self._service = service
        self._transport = service.transport(reply_seconds)
        self.calls = self._transport.calls

    def ask(self, request: Request) -> Reply:
        origin, model, route = self._service.origin, self._service.model, self._service.route
        takes_schema = self._service.habits.takes_schema and route not in _without_schemas
        response = self._post(request, takes_schema)
        if takes_schema and request.schema and not request.grammar and refuses_schemas(response):
            response = self._post(request, takes_schema=False)
            if response.status == 200:
                _without_schemas.add(route)
        if response.status != 200 or error_in(response):
            raise failure_of(origin, request.question, response)
        self._refuse_if_cut(request)
        return self._transport.reply(chat.text_in(response, request, origin, model), model)

    def probe(self) -> None:
        chat.probe(self, self._service.name)

    def _post(self, request: Request, takes_schema: bool) -> Response:
        service = self._service
        body = chat.body_of(request, service.model)
        if request.schema and not takes_schema:
            body |= _as_json_object(request)
        body = with_caching(body, request, service.vendor)
        return self._transport.post(chat.PATH, service.with_own_fields(body))

    def _refuse_if_cut(self, request: Request) -> None:
        """Raises if the token count shows that the prompt was cut, as Ollama silently does."""
        counted = self.calls[-1].input_tokens
        if counted is None or not _LEAST_CUT_TOKENS <= counted < request.tokens * 0.7:
            return
        pieces = len(_WORD_OR_SIGNS.findall(request.instructions + request.material))
        if counted < pieces * 0.7:
            raise TooLong(
                f"{self._service.origin} read only {counted:,} tokens of a prompt of about "
                f"{request.tokens:,}; raise its context length, or declare it with --context-tokens"
            )


def _as_json_object(request: Request) -> Record:
    """Asks for any JSON object. That needs the word JSON in the prompt, and the schema too."""
    schema = json.dumps(request.schema, separators=(",", ":"))
    form = "that schema" if schema in request.instructions else f"this schema: {schema}"
    told = f"{request.instructions}\n\nAnswer with one JSON object, in no code fence, to {form}"
    messages = Request(request.question, told.lstrip(), request.material).messages
    return {"messages": messages, "response_format": {"type": "json_object"}}
