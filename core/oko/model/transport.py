"""HTTP to a model service: bounded in time and size, and careful with the key."""

import json
import re
import ssl
import threading
import time
from dataclasses import dataclass
from functools import cache

import httpx

from oko.fields import Record, decoded_object
from oko.model.failures import ItemFailure, ServiceFailure, Wait
from oko.text import one_line, storable

MAX_REPLY_BYTES = 4 * 2**20

_CONNECT_SECONDS = 10
# Shorter keys are placeholders for local servers, and blanking them would mangle real words.
_SECRET_KEY_LENGTH = 8

# One client for each thread: httpx's pool rescans every connection on each request, and a
# shared one collapses under load.
_per_thread = threading.local()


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


@dataclass(frozen=True)
class Transport:
    origin: str
    key: str
    is_loopback: bool
    reply_seconds: float

    def __repr__(self) -> str:
        return f"Transport({self.origin})"

    def post(self, url: str, body: Record) -> Response:
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            # A compressed reply could grow far past the limit before it is measured.
            "Accept-Encoding": "identity",
        }
        content = json.dumps(body, ensure_ascii=False).encode()
        timeout = httpx.Timeout(self.reply_seconds, connect=_CONNECT_SECONDS)
        deadline = time.monotonic() + self.reply_seconds
        try:
            with _client(self.is_loopback).stream(
                "POST", url, content=content, headers=headers, timeout=timeout
            ) as response:
                text = self.redact(self._read(response, deadline).decode("utf-8", "replace"))
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise Wait(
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
        fields = decoded_object(text.lstrip()) or {}
        return Response(response.status_code, response.headers, text, fields)

    def redact(self, text: str) -> str:
        """Services echo the key in their errors, sometimes with JSON's escapes."""
        if len(self.key) < _SECRET_KEY_LENGTH:
            return storable(text).replace(f"Bearer {self.key}", "Bearer [key]")
        return _spellings(self.key).sub("[key]", storable(text))

    def _read(self, response: httpx.Response, deadline: float) -> bytearray:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise ItemFailure(
                    f"{self.origin} sent a reply longer than {MAX_REPLY_BYTES >> 20} MiB"
                )
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("the reply keeps coming")
        return body


@cache
def _spellings(key: str) -> re.Pattern[str]:
    return re.compile(
        "".join(
            c if c.isalnum() else rf"(?:\\{{0,3}}{re.escape(c)}|(?i:(?:\\+u00|%){ord(c):02x}))"
            for c in key
        )
    )


@cache
def _ssl_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _client(is_loopback: bool) -> httpx.Client:
    """Redirects are not followed, so the key reaches no other origin."""
    clients: dict[bool, httpx.Client] = _per_thread.__dict__.setdefault("clients", {})
    if is_loopback not in clients:
        # A proxy from the environment must not see plain HTTP meant for this machine.
        clients[is_loopback] = httpx.Client(verify=_ssl_context(), trust_env=not is_loopback)
    return clients[is_loopback]
