"""Any OpenAI-compatible chat-completions service."""

import re
from urllib.parse import urlsplit

from oko.fields import Record
from oko.model import chat
from oko.model.compatible_errors import failure_of
from oko.model.exchange import Call, Reply, Request
from oko.model.failures import ItemFailure, TooLong
from oko.model.origins import api_url
from oko.model.services import Compatible
from oko.model.transport import Transport

# Left alone, OpenRouter may pick a provider that ignores the schema, or drop a prompt's middle.
_FOR_OPENROUTER: Record = {
    "provider": {"require_parameters": True},
    "plugins": [{"id": "context-compression", "enabled": False}],
}
_WORD_OR_SIGNS = re.compile(r"\w+|[^\w\s]+")
# No window is so small that cutting to it leaves fewer tokens.
_LEAST_CUT_TOKENS = 1000


class CompatibleClient:
    def __init__(self, service: Compatible, reply_seconds: float) -> None:
        self._service = service
        self._transport = Transport(service.origin, service.key, reply_seconds)

    @property
    def calls(self) -> list[Call]:
        return self._transport.calls

    def ask(self, request: Request) -> Reply:
        origin, model = self._service.origin, self._service.model
        body = chat.body_of(request, model)
        if urlsplit(api_url(origin, "")).path == "/api":
            body |= _FOR_OPENROUTER
        response = self._transport.post(chat.PATH, body)
        error = response.fields.get("error") or chat.first_choice(response).get("error")
        if response.status != 200 or error:
            raise failure_of(origin, request.question, response, error)
        self._refuse_if_cut(request)
        return self._transport.reply(chat.text_in(response, request, origin, model), model)

    def probe(self) -> None:
        try:
            is_usable = bool(self.ask(chat.PROBE).text.strip())
        except ItemFailure:
            if self.calls[-1].status != 200:
                raise
            is_usable = False
        if not is_usable:
            raise chat.no_probe_answer(self._service.name, self.calls[-1].answered)

    def _refuse_if_cut(self, request: Request) -> None:
        """Ollama shortens a prompt without a word. A small count of tokens is the only sign."""
        counted = self.calls[-1].input_tokens
        if counted is None or not _LEAST_CUT_TOKENS <= counted < request.tokens * 0.7:
            return
        pieces = len(_WORD_OR_SIGNS.findall(request.instructions + request.material))
        if counted < pieces * 0.7:
            raise TooLong(
                f"{self._service.origin} read only {counted:,} tokens of a prompt of about "
                f"{request.tokens:,}; raise its context length, or declare it with --context-tokens"
            )
