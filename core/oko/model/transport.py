"""HTTP to a model service: bounded in time and size, and careful with the key.

httpx is imported on first use, since that is slow and most commands call no model.
"""

from __future__ import annotations

import json
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from oko.fields import Record, decoded_object, fields_of
from oko.model.exchange import Call, Reply
from oko.model.failures import ItemFailure, ServiceFailure, TimedOut, Wait
from oko.model.origins import api_url, is_loopback
from oko.model.usage import record_usage
from oko.text import one_line, storable

if TYPE_CHECKING:
    import httpx

MAX_REPLY_BYTES = 4 * 2**20

_CONNECT_SECONDS = 10
# Shorter keys are placeholders for local servers, and blanking them would mangle real words.
_SECRET_KEY_LENGTH = 8

# One client for each call in flight: httpx's pool rescans every connection on each request, and a
# shared one collapses under load. By whether the service is local.
_idle_clients: dict[bool, list[httpx.Client]] = {True: [], False: []}


@dataclass(frozen=True)
class Response:
    status: int
    headers: httpx.Headers
    text: str
    fields: Record
    """The body's JSON object; empty if it holds none."""

    @property
    def excerpt(self) -> str:
        return one_line(self.text, 400)


@dataclass(frozen=True, repr=False)
class Transport:
    origin: str
    key: str
    reply_seconds: float
    sign: Callable[[bytes], dict[str, str]] = lambda body: {}
    """Further headers for exactly these bytes."""
    url_of: Callable[[str, str], str] = api_url
    calls: list[Call] = field(default_factory=list)

    def post(self, path: str, body: Record) -> Response:
        """Sends the body, and adds the exchange and its token counts to `calls`."""
        call = Call(self.url_of(self.origin, path), json.dumps(body, ensure_ascii=False))
        self.calls.append(call)
        try:
            response = self._send("POST", call.url, call.sent.encode())
        except ServiceFailure:  # it never reached the service, so it spent nothing
            self.calls.pop()
            raise
        call.status, call.answered = response.status, response.text
        record_usage(call, fields_of(response.fields.get("usage")))
        return response

    def get(self, path: str) -> Response:
        """Sends a GET. A long body, such as a list of models, is cut and not refused."""
        return self._send("GET", self.url_of(self.origin, path), b"")

    def reply(self, text: str, model: str) -> Reply:
        """Returns the text as a reply, with the last call's token counts."""
        last = self.calls[-1]
        return Reply(self.redact(text), model, last.input_tokens, last.output_tokens)

    def redact(self, text: str) -> str:
        """Blanks the key, which services echo in their errors."""
        if len(self.key) < _SECRET_KEY_LENGTH:
            return storable(text).replace(f"Bearer {self.key}", "Bearer [key]")
        return _key_pattern(self.key).sub("[key]", storable(text))

    def _send(self, method: str, url: str, content: bytes) -> Response:
        import httpx

        headers = self.sign(content) | {
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            # A compressed reply could grow far past the limit before it is measured.
            "Accept-Encoding": "identity",
        }
        timeout = httpx.Timeout(self.reply_seconds, connect=_CONNECT_SECONDS)
        deadline = time.monotonic() + self.reply_seconds
        is_local = is_loopback(self.origin) or urlsplit(self.origin).scheme == "http"
        try:
            with (
                _client(is_local) as client,
                client.stream(
                    method, url, content=content, headers=headers, timeout=timeout
                ) as response,
            ):
                body = _read(response, deadline)
        except (httpx.ReadTimeout, httpx.WriteTimeout, TimeoutError):
            raise TimedOut(
                f"{self.origin} did not finish its reply within {self.reply_seconds} s; "
                "raise OKO_JUDGE_TIMEOUT if the model is just slow"
            ) from None
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError) as error:
            raise Wait(self.redact(f"{self.origin} dropped the connection: {error}")) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise ServiceFailure(
                self.redact(f"{self.origin} is unreachable: {error or type(error).__name__}; ")
                + "start the service, or choose another with `oko model-service set`"
            ) from None
        if len(body) > MAX_REPLY_BYTES and method == "POST":
            raise ItemFailure(f"{self.origin} sent a reply longer than {MAX_REPLY_BYTES >> 20} MiB")
        text = self.redact(body.decode("utf-8", "replace"))
        return Response(response.status_code, response.headers, text, _object_in(text))


def _read(response: httpx.Response, deadline: float) -> bytearray:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            break
        if time.monotonic() > deadline:
            raise TimeoutError
    return body


def _object_in(text: str) -> Record:
    """Returns the body's JSON object. Gemini wraps an error in an array."""
    body = text.strip()
    if body.startswith("["):
        body = body[1:].removesuffix("]").strip()
    return decoded_object(body) or {}


@cache
def _key_pattern(key: str) -> re.Pattern[str]:
    """Matches the key, whether plain or with JSON's or a URL's escapes."""
    return re.compile(
        "".join(
            c if c.isalnum() else rf"(?:\\{{0,3}}{re.escape(c)}|(?i:(?:\\+u00|%){ord(c):02x}))"
            for c in key
        )
    )


@cache
def _ssl_context() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


@contextmanager
def _client(is_local: bool) -> Iterator[httpx.Client]:
    """Lends an idle client. It follows no redirect, so the key reaches no other origin."""
    import httpx

    try:
        client = _idle_clients[is_local].pop()
    except IndexError:
        # A proxy from the environment must not see plain HTTP meant for this machine or network.
        client = httpx.Client(verify=_ssl_context(), trust_env=not is_local)
    try:
        yield client
    finally:
        _idle_clients[is_local].append(client)
