"""The operator's choice of model service: one owner-only file, else Brama's variables."""

import json
from dataclasses import replace
from pathlib import Path

from oko.fields import Record, fields_of, text_of
from oko.files import write_private
from oko.model.agents.claude import Claude
from oko.model.agents.codex import Codex
from oko.model.brama import brama_at
from oko.model.compatible import Compatible
from oko.model.embedded.service import Embedded
from oko.model.named import NAMED_KINDS
from oko.model.recording import in_demo
from oko.model.services import LEAST_CONTEXT_TOKENS, DeclaredService, Service
from oko.model.stated_prices import stated_price
from oko.refusals import Refusal
from oko.settings import Settings

KINDS: dict[str, type[DeclaredService]] = {
    kind.provider: kind for kind in (Compatible, Embedded, Claude, Codex)
}
KINDS |= NAMED_KINDS

HOW_TO_CHOOSE = (
    "no model service is chosen; `oko setup` offers the judges that this machine has, "
    "and `oko model-service --help` lists every kind"
)

_ADVICE = (
    "declare it again with `oko model-service set`, or remove it with `oko model-service clear`"
)


def chosen_service(settings: Settings) -> Service | None:
    """Returns the declared service, else Brama if BRAMA_URL is set, else None."""
    service = read_declaration(settings.provider_path) or brama_at(settings)
    if service and (stated := stated_price(settings.home, service.model)):
        service = replace(service, stated_price=stated)
    return in_demo(settings, service and service.in_environment(settings))


def required_service(settings: Settings) -> Service:
    if service := chosen_service(settings):
        return service
    raise Refusal(HOW_TO_CHOOSE)


def read_declaration(path: Path) -> DeclaredService | None:
    """Returns the service that the file declares, or None if there is no file."""
    try:
        fields = fields_of(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}; {_ADVICE}") from None
    except (ValueError, RecursionError):
        raise Refusal(f"{path} is not valid JSON; {_ADVICE}") from None
    kind = KINDS.get(text_of(fields.get("provider")), Compatible)
    for name in kind.required_fields:
        if not text_of(fields.get(name)).strip():
            raise Refusal(f"the model service declared in {path} has no {name}; {_ADVICE}")
    try:
        return kind.from_declaration(fields, _context_tokens(fields))
    except Refusal as refusal:
        raise Refusal(
            f"the model service declared in {path} is unusable: {refusal}; {_ADVICE}"
        ) from None


def write_declaration(path: Path, service: DeclaredService) -> None:
    fields = {
        "provider": service.provider,
        "model": service.model,
        "contextTokens": service.context_tokens,
        **service.declaration(),
    }
    write_private(path, json.dumps(fields, indent=2) + "\n")


def remove_declaration(path: Path) -> None:
    try:
        path.unlink()
    except FileNotFoundError:
        raise Refusal(f"no model service is declared in {path}; Oko already asks Brama") from None


def _context_tokens(fields: Record) -> int | None:
    tokens = fields.get("contextTokens")
    if tokens is None or (type(tokens) is int and tokens >= LEAST_CONTEXT_TOKENS):
        return tokens
    raise Refusal(f"contextTokens takes a whole number from {LEAST_CONTEXT_TOKENS} up")
