"""The kind of service for each name in `PROVIDERS`, and the address that a choice leads to."""

import re

from oko.model.anthropic import Anthropic
from oko.model.compatible import Compatible
from oko.model.keyed import KeyedService
from oko.model.origins import is_private
from oko.model.providers import PROVIDERS, RESOURCE
from oko.model.services import Billing
from oko.refusals import Refusal


class OpenAI(Compatible):
    provider = "openai"


class Gemini(Compatible):
    provider = "gemini"


class OpenRouter(Compatible):
    provider = "openrouter"


class Azure(Compatible):
    provider = "azure"


class DeepSeek(Compatible):
    provider = "deepseek"


class Ollama(Compatible):
    provider = "ollama"
    most_calls = 1  # it queues the others, and their time would run out there

    @property
    def billing(self) -> Billing:
        is_cloud = self.model.endswith("cloud") or not is_private(self.origin)
        return "metered" if is_cloud else "free"


NAMED_KINDS: dict[str, type[KeyedService]] = {
    kind.provider: kind for kind in (Anthropic, OpenAI, Gemini, OpenRouter, Azure, DeepSeek, Ollama)
}


def origin_of(provider: str | None, origin: str | None, resource: str | None) -> str:
    """Returns the origin that was given, else the provider's own."""
    known = PROVIDERS[provider] if provider else None
    if resource is not None and (origin is not None or not (known and known.needs_resource)):
        raise Refusal("--resource goes with --provider azure, in place of --origin; leave one out")
    if origin is not None:
        return origin.strip().rstrip("/")
    if known is None:
        raise Refusal(f"name a --provider ({', '.join(PROVIDERS)}), or give a service's --origin")
    if known.needs_resource and not re.fullmatch(r"[A-Za-z\d][A-Za-z\d-]{1,63}", resource or ""):
        raise Refusal(
            f"{known.title} needs the name of your resource, as in {known.origin}; "
            "give it with --resource, or the whole address with --origin"
        )
    return known.origin.replace(RESOURCE, (resource or "").lower())
