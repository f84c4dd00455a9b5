"""Checking a service's address before a credential is sent there, and building its URLs."""

import ipaddress
import re
from urllib.parse import urlsplit

from oko.refusals import Refusal


def check_origin(origin: str, setting: str) -> None:
    """Refuses an origin that would expose the key. `setting` names it in the refusal."""
    # The origin is not repeated in the refusal: its user or query part may be a credential.
    rule = f"{setting} must be HTTPS, or HTTP on loopback, with no user, query or fragment"
    try:
        url = urlsplit(origin)
        host, _ = url.hostname or "", url.port
    except ValueError:
        raise Refusal(f"{rule}; this one is not a URL") from None
    if not re.fullmatch(r"[\w.:-]+", host) or not origin.isprintable() or " " in origin:
        raise Refusal(f"{rule}; give one such as https://api.openai.com")
    if "@" in url.netloc or "?" in origin or "#" in origin:
        raise Refusal(f"{rule}; leave those out, since the key is given separately")
    if url.scheme != "https" and not (url.scheme == "http" and is_loopback(origin)):
        raise Refusal(f"{rule}; {url.scheme} to {host} would send the key unprotected")


def is_loopback(origin: str) -> bool:
    host = urlsplit(origin).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_one_word(credential: str) -> bool:
    """Whether it is printable ASCII with no space, as a header needs."""
    return bool(re.fullmatch(r"[!-~]+", credential))


def api_url(origin: str, path: str) -> str:
    """Joins the path to the origin, which may already end in `/v1` or the whole chat path."""
    base = origin.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
    if urlsplit(base).hostname == "openrouter.ai":
        base = base.removesuffix("/api") + "/api"
    return base + path
