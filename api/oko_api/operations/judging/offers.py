"""The judges that this machine has, best first. Finding them starts no program and calls nobody."""

import shutil
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from oko.model import agents
from oko.model.brama import Brama
from oko.model.declaration import chosen_service
from oko.model.health import last_refusal
from oko.model.prices import price, price_in_words
from oko.model.providers import PROVIDERS
from oko.model.services import Service
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.judging.agent_judge import find_agent

CURRENT, OLLAMA, ANOTHER, LOCAL = "current", "ollama", "another", "local"

# For 100 messages.
_CALLS, _TOKENS_IN, _TOKENS_OUT = 150, 260_000, 25_000
_OLLAMA_PORT = 11434
_METERED = "Billed by the token: about 2,600 tokens a message."
_STAYS = "Text stays on this machine."


@dataclass(frozen=True)
class Offer:
    name: str
    """As `oko setup --judge` takes it."""
    title: str
    cost: str
    destination: str
    key: str | None = field(default=None, repr=False)
    origin: str | None = None
    last_refusal: str | None = None


def offers(settings: Settings) -> list[Offer]:
    current = _current(settings)
    keyed = (provider_offer(settings, name) for name in PROVIDERS)
    has_ollama = settings.environment.get("OLLAMA_HOST", "").strip() or shutil.which(
        OLLAMA, path=settings.environment.get("PATH", "")
    )
    has_brama = has_brama_configured(settings) and not isinstance(current, Brama)
    return [
        *([_keep(settings, current)] if current else []),
        *(_agent(settings, program) for program in agents.installed(settings)),
        *(offer for offer in keyed if offer.key),
        *([provider_offer(settings, OLLAMA)] if has_ollama else []),
        Offer(
            ANOTHER,
            "A provider whose API key you type",
            _METERED,
            "Text goes to that provider.",
        ),
        *([_brama(settings)] if has_brama else []),
        Offer(
            LOCAL,
            "A small model that Oko downloads",
            "Free, but 3 to 4 GB, slow, and often wrong.",
            _STAYS,
        ),
    ]


def has_brama_configured(settings: Settings) -> bool:
    return bool(settings.environment.get("BRAMA_URL", "").strip())


def provider_offer(settings: Settings, name: str) -> Offer:
    """With the key and the address that the environment gives."""
    known, environment = PROVIDERS[name], settings.environment
    if name == OLLAMA:
        origin = _ollama_origin(environment.get("OLLAMA_HOST", "").strip()) or known.origin
        cost = "Free, and as good as the model you pick."
        return Offer(name, "Your Ollama", cost, f"Text goes to {_host(origin)}.", origin=origin)
    variable = next((v for v in known.key_variables if environment.get(v, "").strip()), None)
    return Offer(
        name,
        known.title + (f", with the key in {variable}" if variable else ""),
        _METERED,
        f"Text goes to {known.title}.",
        key=variable and environment[variable],
    )


def _current(settings: Settings) -> Service | None:
    try:
        return chosen_service(settings)
    except Refusal:  # choosing again is how a broken declaration is mended
        return None


def _keep(settings: Settings, service: Service) -> Offer:
    amount = price(service, _TOKENS_IN, _TOKENS_OUT, calls=_CALLS)
    cost = f"100 messages: {'about ' * (service.billing == 'metered' and bool(amount))}"
    goes_to = _host(service.url) if service.url else getattr(service, "company", None)
    return Offer(
        CURRENT,
        f"Keep {service.name}",
        f"{cost}{price_in_words(service, amount)}.",
        f"Text goes to {goes_to}." if goes_to else _STAYS,
        last_refusal=last_refusal(settings, service.name),
    )


def _agent(settings: Settings, program: str) -> Offer:
    agent = find_agent(settings, program, None)
    keys = agent.stray_keys(settings)
    cost = f"Billed to the key in {keys[0]}." if keys else "Spends your plan; no API key is needed."
    return Offer(program, f"Your {agent.title}", cost, f"Text goes to {agent.company}.")


def _brama(settings: Settings) -> Offer:
    destination = f"Text goes to {_host(settings.environment['BRAMA_URL'].strip())}."
    return Offer(Brama.provider, "Your Brama", "Paid for as your gateway is.", destination)


def _ollama_origin(host: str) -> str | None:
    """Reads OLLAMA_HOST as Ollama's own client does: the scheme and the port can be left out."""
    if not host or "://" in host:
        return host.replace("//0.0.0.0", "//127.0.0.1") or None
    name, colon, port = host.rpartition(":")
    if not (colon and port.isdigit()):
        name, port = host, str(_OLLAMA_PORT)
    return f"http://{'127.0.0.1' if name in ('', '0.0.0.0', '[::]') else name}:{port}"


def _host(origin: str) -> str:
    try:
        return urlsplit(origin).netloc.rpartition("@")[2] or origin
    except ValueError:
        return origin
