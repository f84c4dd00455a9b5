"""The operator's choice of model service, kept in one owner-only file."""

import hashlib
import ipaddress
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from oko.files import write_private
from oko.refusals import Refusal
from oko.settings import Settings

HOW_TO_CHOOSE = (
    "no model service is chosen; choose one with "
    "`printf '%s' \"$KEY\" | oko model-service set --origin URL --model NAME`"
)


@dataclass(frozen=True)
class Declaration:
    origin: str
    model: str
    key: str = field(repr=False)

    def __post_init__(self) -> None:
        _check_origin(self.origin)
        if not self.model.strip() or not self.model.isprintable():
            raise Refusal("--model is empty; name the model to ask, such as gpt-5")
        if not self.key:
            raise Refusal(
                "standard input is empty; pipe the service's API key in "
                "(any word will do for a local server that needs none)"
            )
        if not re.fullmatch(r"[!-~]+", self.key):
            raise Refusal("the API key must be one word of printable ASCII; pipe in the key alone")

    @property
    def name(self) -> str:
        return f"{self.model} at {self.origin}"

    @property
    def route(self) -> str:
        """Equal for every worker that asks the same model at the same service."""
        return hashlib.sha256(self.name.encode()).hexdigest()[:12]

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(urlsplit(self.origin).hostname or "")


def chosen_service(settings: Settings) -> Declaration | None:
    return read_declaration(settings.provider_path)


def read_declaration(path: Path) -> Declaration | None:
    mend = (
        "declare it again with `oko model-service set`, or remove it with `oko model-service clear`"
    )
    try:
        fields = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}; {mend}") from None
    except (ValueError, RecursionError):
        raise Refusal(f"{path} is not valid JSON; {mend}") from None
    for name in ("origin", "model", "key"):
        value = fields.get(name) if isinstance(fields, dict) else None
        if not (isinstance(value, str) and value.strip()):
            raise Refusal(f"the model service declared in {path} has no {name}; {mend}")
    try:
        return Declaration(fields["origin"], fields["model"], fields["key"])
    except Refusal as refusal:
        raise Refusal(
            f"the model service declared in {path} is unusable: {refusal}; {mend}"
        ) from None


def write_declaration(path: Path, declaration: Declaration) -> None:
    fields = {"origin": declaration.origin, "model": declaration.model, "key": declaration.key}
    write_private(path, json.dumps(fields, indent=2) + "\n")


def remove_declaration(path: Path) -> None:
    try:
        path.unlink()
    except FileNotFoundError:
        raise Refusal(f"no model service is declared in {path}; Oko already asks Brama") from None


def _check_origin(origin: str) -> None:
    # The origin is not repeated in the refusal: its user or query part may be a credential.
    rule = "--origin must be HTTPS, or HTTP on loopback, with no user, query or fragment"
    try:
        url = urlsplit(origin)
        host, _ = url.hostname or "", url.port
    except ValueError:
        raise Refusal(f"{rule}; this one is not a URL") from None
    if not re.fullmatch(r"[\w.:-]+", host) or not origin.isprintable() or " " in origin:
        raise Refusal(f"{rule}; give one such as https://api.openai.com")
    if "@" in url.netloc or "?" in origin or "#" in origin:
        raise Refusal(f"{rule}; leave those out, and pipe the key in on standard input")
    if url.scheme != "https" and not (url.scheme == "http" and _is_loopback(host)):
        raise Refusal(f"{rule}; {url.scheme} to {host} would send the key unprotected")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
