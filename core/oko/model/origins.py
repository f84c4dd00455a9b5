"""Where a credential may be sent."""

import ipaddress
import re
from urllib.parse import urlsplit

from oko.refusals import Refusal


def check_origin(origin: str, setting: str) -> None:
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
    """Anything else cannot stand in a header."""
    return bool(re.fullmatch(r"[!-~]+", credential))


def api_url(origin: str, path: str) -> str:
    """Vendors' base URLs already end in `/v1`, and people paste the whole address too."""
    base = origin.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
    if urlsplit(base).hostname == "openrouter.ai":
        base = base.removesuffix("/api") + "/api"
    return base + path
