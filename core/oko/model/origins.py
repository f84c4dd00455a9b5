"""Checking a service's address before a credential is sent there, and building its URLs."""

import ipaddress
import re
from urllib.parse import urlsplit

from oko.refusals import Refusal

_PRIVATE_NAME = re.compile(r"[a-z][\w-]*|.+\.(?:internal|local|lan|home\.arpa)")
_VERSION = re.compile(r"/v\d+[a-z\d]*(?:/|$)")


def check_origin(origin: str, setting: str, *, allows_http: bool, allowed_by: str) -> None:
    """Refuses an origin that would expose the key.

    `setting` names it in the refusal, and `allowed_by` what permits plain HTTP to a private host.
    """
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
    if url.scheme == "https" or (url.scheme == "http" and is_loopback(origin)):
        return
    exposed = f"{rule}; {url.scheme} to {host} would send the key unprotected"
    if url.scheme != "http" or not is_private(origin):
        raise Refusal(exposed)
    if not allows_http:
        raise Refusal(f"{exposed}; on a network that you trust, {allowed_by} permits that")


def is_private(origin: str) -> bool:
    host = urlsplit(origin).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return bool(_PRIVATE_NAME.fullmatch(host))
    return not (address.is_global or address.is_link_local)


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


def versioned_url(origin: str, path: str) -> str:
    """As `api_url`, but a version in the origin's path, as in `/v1beta/openai`, replaces `/v1`."""
    base = origin.rstrip("/").removesuffix("/chat/completions")
    if _VERSION.search(urlsplit(base).path) and not base.endswith("/v1"):
        return base + path.removeprefix("/v1")
    return api_url(origin, path)
