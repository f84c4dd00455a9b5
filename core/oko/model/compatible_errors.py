"""What a compatible service's refusal means: wait, give up on this item, or stop."""

import math
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime

from oko.fields import fields_of
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TooLong, Wait
from oko.model.transport import Response

_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(?:usage|spend)_limit_exceeded", re.IGNORECASE
)
TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|request too large|prompt is too long", re.IGNORECASE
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


def failure_of(origin: str, question: str, response: Response, error: object) -> ModelFailure:
    cause = f"{origin} refused the {question} with HTTP {response.status}: {response.excerpt}"
    code = fields_of(error).get("code")
    # OpenRouter reports a failure in mid-answer inside a 200, with the real status as its code.
    status = code if response.status == 200 and type(code) is int else response.status
    said = str(error or response.text)[:4000]
    delay = _retry_after(response)
    if _QUOTA.search(said):
        return ServiceFailure(cause)
    if status == 413 or (status not in (401, 402, 403, 404) and TOO_LONG.search(said)):
        return TooLong(cause)
    if status == 429:
        return Wait(cause, delay or _until_reset(response))
    if status == 408 or (status >= 500 and status != 501) or (status == 402 and delay):
        return Wait(cause, delay)
    if (status in (400, 422) and not _BAD_SETUP.search(said)) or (
        status == 403 and _FLAGGED.search(said)
    ):
        return ItemFailure(cause)
    return ServiceFailure(cause)


def _retry_after(response: Response) -> float | None:
    headers = response.headers
    spellings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in spellings:
        try:
            seconds = read()
        except (KeyError, ValueError, OverflowError):
            continue
        if math.isfinite(seconds) and seconds > 0:
            return seconds
    return None


def _until_reset(response: Response) -> float | None:
    """OpenAI says when each of its limits starts afresh, as in `6m0s`."""
    headers = response.headers
    resets = (
        _DURATION_PART.findall(headers.get(f"x-ratelimit-reset-{limit}", ""))
        for limit in ("requests", "tokens")
        if headers.get(f"x-ratelimit-remaining-{limit}") == "0"
    )
    return max((sum(float(n) * _SECONDS[unit] for n, unit in r) for r in resets), default=None)
