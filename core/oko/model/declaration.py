"""The operator's choice of model service: one owner-only file, else Brama's variables."""

import json
from pathlib import Path

from oko.fields import Record, fields_of, text_of
from oko.files import write_private
from oko.model.origins import check_origin, is_one_word
from oko.model.services import (
    DECISION_ALIAS,
    EMBEDDED,
    LEAST_CONTEXT_TOKENS,
    Brama,
    Compatible,
    Embedded,
    Service,
)
from oko.refusals import Refusal
from oko.settings import Settings

HOW_TO_CHOOSE = (
    "no model service is chosen; run a small private one with `oko model-service local`, name one "
    "with `printf '%s' \"$KEY\" | oko model-service set --origin URL --model NAME`, "
    "or set BRAMA_URL"
)

_MEND = "declare it again with `oko model-service set`, or remove it with `oko model-service clear`"


def chosen_service(settings: Settings) -> Service | None:
    return read_declaration(settings.provider_path) or brama_at(settings)


def required_service(settings: Settings) -> Service:
    if service := chosen_service(settings):
        return service
    raise Refusal(HOW_TO_CHOOSE)


def brama_at(settings: Settings, router: str | None = None) -> Brama | None:
    """Brama at BRAMA_URL, or at the router that a command names."""

    def setting(name: str, default: str = "") -> str:
        return settings.environment.get(name, "").strip() or default

    origin = (setting("BRAMA_URL") if router is None else router).rstrip("/")
    if not origin and router is None:
        return None
    check_origin(origin, "BRAMA_URL" if router is None else "--router")
    agent_id = setting("OKO_MODEL_AGENT_ID", "oko")
    for name, value in (("BRAMA_TOKEN", setting("BRAMA_TOKEN")), ("OKO_MODEL_AGENT_ID", agent_id)):
        if not is_one_word(value):
            problem = "must be one word of printable ASCII" if value else "is not set"
            raise Refusal(f"{name} {problem}; Brama at {origin} needs it")
    return Brama(
        origin=origin,
        model=setting("OKO_BRAMA_CHAT_ALIAS", "best"),
        token=setting("BRAMA_TOKEN"),
        agent_id=agent_id,
        agent_secret=setting("OKO_MODEL_AGENT_AUTH_SECRET"),
        decision_alias=setting("OKO_BRAMA_DECISION_ALIAS", DECISION_ALIAS),
    )


def read_declaration(path: Path) -> Compatible | Embedded | None:
    try:
        fields = fields_of(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}; {_MEND}") from None
    except (ValueError, RecursionError):
        raise Refusal(f"{path} is not valid JSON; {_MEND}") from None
    is_embedded = fields.get("provider") == EMBEDDED
    for name in ("model", "file", "source") if is_embedded else ("origin", "model", "key"):
        if not text_of(fields.get(name)).strip():
            raise Refusal(f"the model service declared in {path} has no {name}; {_MEND}")
    try:
        return _declared(fields, is_embedded)
    except Refusal as refusal:
        raise Refusal(
            f"the model service declared in {path} is unusable: {refusal}; {_MEND}"
        ) from None


def write_declaration(path: Path, service: Compatible | Embedded) -> None:
    fields: Record = {"model": service.model, "contextTokens": service.context_tokens}
    if isinstance(service, Embedded):
        fields |= {"provider": EMBEDDED, "file": str(service.file), "source": service.source}
    else:
        fields |= {"origin": service.origin, "key": service.key}
    write_private(path, json.dumps(fields, indent=2) + "\n")


def remove_declaration(path: Path) -> None:
    try:
        path.unlink()
    except FileNotFoundError:
        raise Refusal(f"no model service is declared in {path}; Oko already asks Brama") from None


def _declared(fields: Record, is_embedded: bool) -> Compatible | Embedded:
    model, context = fields["model"], fields.get("contextTokens")
    if context is not None and not (type(context) is int and context >= LEAST_CONTEXT_TOKENS):
        raise Refusal(f"contextTokens takes a whole number from {LEAST_CONTEXT_TOKENS} up")
    if is_embedded:
        file = Path(fields["file"])
        return Embedded(EMBEDDED, model, file, fields["source"], context_tokens=context)
    return Compatible(fields["origin"], model, fields["key"], context_tokens=context)
