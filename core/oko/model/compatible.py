"""Any OpenAI-compatible chat-completions service."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Self
from urllib.parse import urlsplit

from oko.fields import Record, fields_of
from oko.model import chat
from oko.model.exchange import ModelClient, Reply, Request
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TooLong, Wait
from oko.model.gateway import CHECK_SECONDS, GatewayReport, check_bearer
from oko.model.origins import api_url, check_origin, is_one_word
from oko.model.services import DeclaredService
from oko.model.transport import Response, Transport
from oko.refusals import Refusal
from oko.settings import Settings

# Left alone, OpenRouter may pick a provider that ignores the schema, or drop a prompt's middle.
_FOR_OPENROUTER: Record = {
    "provider": {"require_parameters": True},
    "plugins": [{"id": "context-compression", "enabled": False}],
}
_WORD_OR_SIGNS = re.compile(r"\w+|[^\w\s]+")
# No window is so small that cutting to it leaves fewer tokens.
_LEAST_CUT_TOKENS = 1000

_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(?:usage|spend)_limit_exceeded", re.IGNORECASE
)
# A 400 that every item would meet.
_BAD_SETUP = re.compile(
    r"response_format|json_schema|unsupported_(?:parameter|value)|not a valid model|invalid model"
    r"|model_not_found|no models? loaded|failed to load model",
    re.IGNORECASE,
)
_DURATION_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_FLAGGED = re.compile(r"moderation|flagged|content[ _](?:filter|policy)|guardrail", re.IGNORECASE)


@dataclass(frozen=True)
class Compatible(DeclaredService):
    key: str = field(repr=False)

    provider = "openai-compatible"
    required_fields = ("origin", "model", "key")

    def __post_init__(self) -> None:
        check_origin(self.origin, "--origin")
        if not self.model.strip() or not self.model.isprintable():
            raise Refusal("--model is empty; name the model to ask, such as gpt-5")
        if not self.key:
            raise Refusal(
                "standard input is empty; pipe the service's API key in "
                "(any word will do for a local server that needs none)"
            )
        if not is_one_word(self.key):
            raise Refusal("the API key must be one word of printable ASCII; pipe in the key alone")

    @classmethod
    def from_declaration(cls, fields: Record, context_tokens: int | None) -> Self:
        return cls(fields["origin"], fields["model"], fields["key"], context_tokens=context_tokens)

    def declaration(self) -> Record:
        return {"origin": self.origin, "key": self.key}

    def client(self, settings: Settings) -> ModelClient:
        return CompatibleClient(self, settings.limits.reply_seconds)

    def check(self, settings: Settings) -> GatewayReport:
        transport = Transport(self.origin, self.key, CHECK_SECONDS)
        return check_bearer(transport, {"bearer": "read from the declaration"})


class CompatibleClient:
    def __init__(self, service: Compatible, reply_seconds: float) -> None:
        self._service = service
        self._transport = Transport(service.origin, service.key, reply_seconds)
        self.calls = self._transport.calls

    def ask(self, request: Request) -> Reply:
        origin, model = self._service.origin, self._service.model
        body = chat.body_of(request, model)
        if urlsplit(api_url(origin, "")).path == "/api":
            body |= _FOR_OPENROUTER
        response = self._transport.post(chat.PATH, body)
        error = response.fields.get("error") or chat.first_choice(response).get("error")
        if response.status != 200 or error:
            raise _failure_of(origin, request.question, response, error)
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


def _failure_of(origin: str, question: str, response: Response, error: object) -> ModelFailure:
    """Sorts a refusal by what happens next: wait, give up on this item, or stop."""
    cause = f"{origin} refused the {question} with HTTP {response.status}: {response.excerpt}"
    code = fields_of(error).get("code")
    # OpenRouter reports a failure in mid-answer inside a 200, with the real status as its code.
    status = code if response.status == 200 and type(code) is int else response.status
    message = str(error or response.text)[:4000]
    delay = _retry_after(response)
    if _QUOTA.search(message):
        return ServiceFailure(cause)
    if status == 413 or (status not in (401, 402, 403, 404) and chat.TOO_LONG.search(message)):
        return TooLong(cause)
    if status == 429:
        return Wait(cause, delay or _until_reset(response))
    if status == 408 or (status >= 500 and status != 501) or (status == 402 and delay):
        return Wait(cause, delay)
    if (status in (400, 422) and not _BAD_SETUP.search(message)) or (
        status == 403 and _FLAGGED.search(message)
    ):
        return ItemFailure(cause)
    return ServiceFailure(cause)


def _retry_after(response: Response) -> float | None:
    """Returns the seconds that the response asks to wait, in whichever form it gives them."""
    headers = response.headers
    parsers: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in parsers:
        try:
            seconds = read()
        except (KeyError, ValueError, OverflowError):
            continue
        if math.isfinite(seconds) and seconds > 0:
            return seconds
    return None


def _until_reset(response: Response) -> float | None:
    """Returns the seconds until OpenAI's exhausted limits reset, which it writes as `6m0s`."""
    headers = response.headers
    resets = (
        _DURATION_PART.findall(headers.get(f"x-ratelimit-reset-{limit}", ""))
        for limit in ("requests", "tokens")
        if headers.get(f"x-ratelimit-remaining-{limit}") == "0"
    )
    return max((sum(float(n) * _SECONDS[unit] for n, unit in r) for r in resets), default=None)
