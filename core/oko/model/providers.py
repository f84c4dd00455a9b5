"""The providers that Oko knows by name: where each is, and how its requests differ."""

from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from oko.fields import Record

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
RESOURCE = "RESOURCE"
"""Stands in an address for the part that is the customer's own."""


def _reasoning_effort(effort: str) -> Record:
    return {"reasoning_effort": effort}


def _deepseek_reasoning(effort: str) -> Record:
    return {"thinking": {"type": "disabled"}} if effort == "none" else _reasoning_effort(effort)


def _anthropic_reasoning(effort: str) -> Record:
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    return {"output_config": {"effort": "low" if effort == "minimal" else effort}}


@dataclass(frozen=True)
class Provider:
    title: str
    origin: str
    key_variables: tuple[str, ...] = ()
    """Where its own tools look for the key. Empty if it needs none."""
    vendor: str | None = None
    """Whose price list applies."""
    fields: Record = field(default_factory=dict)
    """Sent with every call."""
    reasoning: Callable[[str], Record] = _reasoning_effort
    """The fields that ask for one of `EFFORTS`."""
    takes_schema: bool = True
    """Otherwise it is asked only for a JSON object."""
    lists_models: bool = True
    """Its list has every name that it answers to."""
    key_path: str | None = None
    """Where a key is checked, if its list of models is public."""
    context_tokens: int | None = None
    """The window to assume, where it cuts a longer prompt without saying so."""

    @property
    def needs_resource(self) -> bool:
        return RESOURCE in self.origin

    def is_at(self, origin: str) -> bool:
        own, given = urlsplit(self.origin).netloc, urlsplit(origin).netloc.lower()
        return given.endswith(own.removeprefix(RESOURCE)) if self.needs_resource else given == own


PROVIDERS: dict[str, Provider] = {
    "anthropic": Provider(
        "Anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        vendor="anthropic",
        reasoning=_anthropic_reasoning,
    ),
    "openai": Provider(
        "OpenAI",
        "https://api.openai.com",
        ("OPENAI_API_KEY",),
        vendor="openai",
        fields={"store": False},  # or a project that logs by default keeps the transcripts
    ),
    "gemini": Provider(
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        vendor="google",
    ),
    "openrouter": Provider(
        "OpenRouter",
        "https://openrouter.ai/api",
        ("OPENROUTER_API_KEY",),
        vendor="openrouter",
        # Left alone, it may pick a provider that ignores the schema or keeps the prompt, and may
        # drop a prompt's middle.
        fields={
            "provider": {"require_parameters": True, "data_collection": "deny"},
            "plugins": [{"id": "context-compression", "enabled": False}],
        },
        reasoning=lambda effort: {"reasoning": {"effort": effort}},
        key_path="/v1/key",
    ),
    "azure": Provider(
        "Azure OpenAI",
        f"https://{RESOURCE}.openai.azure.com/openai/v1",
        ("AZURE_OPENAI_API_KEY",),
        vendor="azure",
        fields={"store": False},
        lists_models=False,  # it lists what could be deployed, and answers to deployments' names
    ),
    "deepseek": Provider(
        "DeepSeek",
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        vendor="deepseek",
        reasoning=_deepseek_reasoning,
        takes_schema=False,
    ),
    "ollama": Provider(
        "Ollama",
        "http://127.0.0.1:11434",
        # Its defaults are a temperature of 1, and thinking that can fill a small window.
        fields={"temperature": 0, "reasoning_effort": "none"},
        context_tokens=4096,
    ),
}

ANY_OTHER = Provider("An OpenAI-compatible service", "", lists_models=False)


def provider_at(origin: str) -> Provider:
    """Returns the provider whose chat-completions service is at this address."""
    found = next((each for each in PROVIDERS.values() if each.is_at(origin)), ANY_OTHER)
    if found is PROVIDERS["anthropic"]:  # its row describes its own protocol
        return Provider(found.title, found.origin, vendor=found.vendor, lists_models=False)
    return found
