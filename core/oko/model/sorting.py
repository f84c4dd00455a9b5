"""Sorting a provider's refusal by what happens next: wait, give up on this item, or stop."""

import math
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime

from oko.fields import fields_of
from oko.model import chat
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TooLong, Wait
from oko.model.transport import Response

_DEAD_KEY = re.compile(
    r"api[ _]key[ _](?:not valid|invalid|expired)|(?:valid|incorrect)[ _](?:x-)?api[ _-]key"
    r"|authentication_error",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient[ _](?:quota|balance|credits)|credit[ _]balance|billing_error"
    r"|(?:usage|spend)_limit_(?:exceeded|reached)|reached your specified (?:\w+ )?API usage limit",
    re.IGNORECASE,
)
_DAILY_QUOTA = re.compile(r"PerDay|free-models-per-day")
_NO_MODEL = re.compile(
    r"model_(?:not_found|decommissioned)|not a valid model|invalid model|DeploymentNotFound"
    r"|no endpoints found|not_found_error.*model:"
    r"|\bmodels?\b.{0,120}(?:not found|not exist|no longer available|deprecated|shut down)",
    re.IGNORECASE,
)
_DECLARE = "`oko model-service set`"
_OF_THE_ACCOUNT = {
    _DEAD_KEY: f"the key is not accepted, so give another with {_DECLARE}",
    _NO_CREDIT: "the account has no credit left, so add some or raise its spending limit",
    _DAILY_QUOTA: "the day's quota is spent, so run again tomorrow or raise it",
    _NO_MODEL: f"that model is not served there, so choose another with {_DECLARE}",
}
# A 400 that every item would meet.
_BAD_SETUP = re.compile(
    r"response_format|json_schema|output_config|reasoning_effort|thinking\.type"
    r"|(?:unsupported|unknown)_(?:parameter|value)|unrecognized request argument|unknown name"
    r"|extra inputs are not permitted|does not support|location is not supported"
    r"|no models? loaded|failed to load model",
    re.IGNORECASE,
)
_NAMES_SCHEMAS = re.compile(r"response[_ ]format|json_schema", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"un(?:available|supported)|not (?:available|support)", re.IGNORECASE)
_FLAGGED = re.compile(r"moderation|flagged|content[ _](?:filter|policy)|guardrail", re.IGNORECASE)
# Anthropic's limit on new schemas comes as a 400 with no delay, and is counted by the minute.
_COMPILATION_LIMIT, _COMPILATION_SECONDS = "compilation rate limit", 20
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')
_DURATION_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def error_in(response: Response) -> object:
    return response.fields.get("error") or chat.first_choice(response).get("error")


def account_advice(message: str) -> str | None:
    """Says what mends a refusal that is about the key, the credit or the model, if it is one."""
    return next((advice for sign, advice in _OF_THE_ACCOUNT.items() if sign.search(message)), None)


def refuses_schemas(response: Response) -> bool:
    if response.status not in (400, 422) or _is_bad_answer(response):
        return False
    message = _message(response)
    return bool(_NAMES_SCHEMAS.search(message) and _UNSUPPORTED.search(message))


def failure_of(origin: str, question: str, response: Response) -> ModelFailure:
    cause = f"{origin} refused the {question} with HTTP {response.status}: {response.excerpt}"
    code = fields_of(error_in(response)).get("code")
    # OpenRouter reports a failure in mid-answer inside a 200, with the real status as its code.
    status = code if response.status == 200 and type(code) is int else response.status
    message, delay = _message(response), _retry_after(response)
    is_flagged = status in (400, 403) and _FLAGGED.search(message)
    # These two can quote the prompt or the answer, whose words must not be taken for the service's.
    if is_flagged or _is_bad_answer(response):
        return ItemFailure(cause)
    if status == 401:
        return ServiceFailure(cause, is_certain=True)
    advice = account_advice(message)
    if advice and status < 500 and not (status == 402 and delay):
        return ServiceFailure(f"{cause}; {advice}", is_certain=True)
    if status == 413 or (status not in (402, 403, 404) and chat.TOO_LONG.search(message)):
        return TooLong(cause)
    if _COMPILATION_LIMIT in message:
        return Wait(cause, delay or _COMPILATION_SECONDS)
    if status == 429:
        return Wait(cause, delay or _until_reset(response))
    if status == 408 or (status >= 500 and status != 501) or (status == 402 and delay):
        return Wait(cause, delay)
    if status in (400, 422) and not _BAD_SETUP.search(message):
        return ItemFailure(cause)
    return ServiceFailure(cause)


def _message(response: Response) -> str:
    return str(error_in(response) or response.text)[:4000]


def _is_bad_answer(response: Response) -> bool:
    """Whether it is Groq's refusal of its own model's answer."""
    return fields_of(error_in(response)).get("code") == "json_validate_failed"


def _retry_after(response: Response) -> float | None:
    """Returns the seconds that the response asks to wait, in whichever form it gives them."""
    headers = response.headers
    parsers: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
        lambda: float(_RETRY_DELAY.findall(response.text)[0]),
    ]
    for read in parsers:
        try:
            seconds = read()
        except (LookupError, ValueError, OverflowError):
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
