"""A service's own list of models: which of them can judge, and which are shut down."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime

from oko.fields import Record, fields_of, text_of

# Most lists give only a name. OpenAI serves its `-pro` and `-codex` models on another endpoint.
_CANNOT_JUDGE = re.compile(
    r"embed|rerank|moderation|whisper|transcribe|dall-e|imagen?\b|sora|veo-|lyria|robotics"
    r"|\b(?:tts|audio|realtime|live|search|aqa|bge|minilm|computer-use|deep-research)\b"
    r"|^(?:babbage|davinci|gpt-3\.5|gpt-4(?:-|$))|^(?:gpt-|o\d|codex).*\b(?:pro|codex)\b"
    r"|[:-]cloud$"  # Ollama passes these to its own servers, which ignore the schema
)
_IMPLIED_ENDING = re.compile(r"(?::latest|-\d{8})$")


@dataclass(frozen=True)
class ListedModel:
    name: str
    can_judge: bool
    is_shut_down: bool
    ends_on: date | None
    released: float


def models_in(listing: Record) -> list[ListedModel]:
    """Returns the models of a `GET /models`, newest first."""
    rows = listing.get("data")
    found = [_model(fields_of(row)) for row in rows] if isinstance(rows, list) else []
    named = (model for model in found if model.name and model.name.isprintable())
    return sorted(named, key=lambda model: -model.released)


def find_model(models: list[ListedModel], name: str) -> ListedModel | None:
    """Finds the model by its name, or by the alias that leaves out its date or `:latest`."""
    name = name.removeprefix("models/")
    known = {_IMPLIED_ENDING.sub("", model.name): model for model in reversed(models)}
    known |= {model.name: model for model in models}
    # After a colon, OpenRouter takes a way of routing, as in `acme/large:nitro`.
    return known.get(name) or (known.get(name.partition(":")[0]) if "/" in name else None)


def _model(row: Record) -> ListedModel:
    name = text_of(row.get("id")).removeprefix("models/")
    ends = _moment(row.get("shutdown_date") or row.get("retires_at") or row.get("expiration_date"))
    if "lifecycle" in row:  # Anthropic's, whose date can pass while the model still answers
        is_shut_down = row["lifecycle"] == "retired"
    else:
        is_shut_down = ends is not None and ends <= datetime.now(UTC)
    released = _moment(row.get("created") or row.get("created_at"))
    return ListedModel(
        name,
        _can_judge(name, row),
        is_shut_down,
        ends.date() if ends else None,
        released.timestamp() if released else 0,
    )


def _can_judge(name: str, row: Record) -> bool:
    if isinstance(parameters := row.get("supported_parameters"), list):  # OpenRouter's
        gives = fields_of(row.get("architecture")).get("output_modalities", ["text"])
        return "structured_outputs" in parameters and gives == ["text"]
    schemas = fields_of(fields_of(row.get("capabilities")).get("structured_outputs"))
    return schemas.get("supported") is not False and not _CANNOT_JUDGE.search(name)


def _moment(value: object) -> datetime | None:
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        moment = datetime.fromisoformat(text_of(value))
    except (ValueError, OverflowError, OSError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
