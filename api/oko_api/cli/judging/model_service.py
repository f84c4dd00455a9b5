"""`oko model-service`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from oko.fields import Record, decoded_object, fields_of
from oko.model.origins import is_loopback
from oko.model.providers import EFFORTS, PROVIDERS
from oko.model.services import LEAST_CONTEXT_TOKENS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.judging.agent_judge import use_agent
from oko_api.cli.output import JsonGroup, cell, facts, is_interactive, note, show
from oko_api.cli.values import Count
from oko_api.operations import judging as operations

if TYPE_CHECKING:
    from oko.model.keyed import KeyedService
    from oko_api.operations.judging.model_service import Choice

_MOST_OFFERED = 20
_MOST_KEY_BYTES = 16_384
# Linux drops whatever is typed on one line beyond this.
_TERMINAL_LINE_BYTES = 4095

_context_option = click.option(
    "--context-tokens",
    "--context",
    type=Count(LEAST_CONTEXT_TOKENS, 10**8),
    help="The model's context size. Prompts are fitted to it.",
)


@click.group("model-service", cls=JsonGroup)
def model_service() -> None:
    """Choose the model that judges."""


model_service.add_command(use_agent)


@model_service.command("set")
@click.option("--provider", type=click.Choice(list(PROVIDERS)), help="A service that Oko knows.")
@click.option(
    "--origin", metavar="URL", help="HTTPS, or HTTP on loopback. It replaces a provider's address."
)
@click.option("--resource", metavar="NAME", help="Azure's resource, which begins its address.")
@click.option("--model", metavar="NAME", help="Without it, the service's current ones are offered.")
@_context_option
@click.option("--reasoning", type=click.Choice(EFFORTS), help="How hard the model should think.")
@click.option("--extra", metavar="JSON", help="An object of further fields for each request.")
@click.option(
    "--allow-http", is_flag=True, help="Permit plain HTTP to a host on a private network."
)
@options.json_or_plain
def set_service(
    provider: str | None,
    origin: str | None,
    resource: str | None,
    model: str | None,
    context_tokens: int | None,
    reasoning: str | None,
    extra: str | None,
    allow_http: bool,
) -> None:
    """Use a provider, or any OpenAI-compatible service. Its API key is read from standard input.

    Saving calls no model. On a terminal, Oko then offers one small call as a test.

    \b
    oko model-service set --provider anthropic
    printf '%s' "$KEY" | oko model-service set --origin https://models.example --model large
    """
    if provider is None and origin is None:
        raise click.UsageError(f"give --provider ({', '.join(PROVIDERS)}), or --origin")
    settings, fields = Settings.read(), _extra_fields(extra)
    service = _reach(provider, origin, None, resource, allow_http=allow_http)
    service = operations.model_service.tuned(service, context_tokens, reasoning, fields)
    show(_save(settings, service, model), _print)
    _offer_probe(settings)


def choose_provider(
    settings: Settings,
    provider: str,
    *,
    key: str | None,
    model: str | None,
    origin: str | None = None,
) -> Choice:
    """Asks for what is missing, saves the provider, and on a terminal offers to probe it.

    Off a terminal, a missing key is read from standard input, and a missing model is refused.
    """
    allow_http = (
        origin is not None
        and origin.startswith("http://")
        and not is_loopback(origin)
        and is_interactive()
        and click.confirm(f"Send text unencrypted to {cell(origin)}?", err=True)
    )
    service = operations.model_service.tuned(_reach(provider, origin, key, allow_http=allow_http))
    choice = _save(settings, service, model)
    _offer_probe(settings)
    return choice


@model_service.command("local")
@click.option("--model", metavar="HUB_NAME_OR_FILE", help="A GGUF repository or file.")
@_context_option
@options.json_or_plain
def use_embedded(model: str | None, context_tokens: int | None) -> None:
    """Use a small model on this machine: no key, and nothing is sent out.

    Installs llama.cpp and downloads the model, a few GB, once. It runs only while it is asked.
    """
    choice = operations.model_service.use_embedded(Settings.read(), model, context_tokens, note)
    show(choice, _print)


@model_service.command("show")
@options.json_or_plain
def show_service() -> None:
    """Print the choice that stands, never its key."""
    show(operations.model_service.show_service(Settings.read()), _print)


@model_service.command("clear")
@options.json_or_plain
def clear_service() -> None:
    """Remove the declared service."""
    show(operations.model_service.clear_service(Settings.read()), _print)


def _extra_fields(given: str | None) -> Record:
    if (fields := decoded_object((given or "{}").strip())) is None:
        raise click.BadParameter(
            """give a JSON object, such as '{"service_tier": "flex"}'""", param_hint="--extra"
        )
    return fields


def _reach(
    provider: str | None,
    origin: str | None,
    key: str | None,
    resource: str | None = None,
    *,
    allow_http: bool = False,
) -> KeyedService:
    known = PROVIDERS[provider] if provider else None
    if known and known.needs_resource and origin is None and not resource and is_interactive():
        resource = click.prompt(f"Your resource's name, as in {known.origin}", err=True).strip()
    if key is None and (known is None or known.key_variables):
        key = _read_key()
    return operations.model_service.reach(
        provider, origin, key, resource=resource, allow_http=allow_http
    )


def _save(settings: Settings, service: KeyedService, model: str | None) -> Choice:
    name = _pick_model(service) if model is None else model
    choice = operations.model_service.set_service(settings, service, name)
    if (window := service.context_tokens) and window == service.habits.context_tokens:
        note(
            f"Prompts are fitted to {window:,} tokens, {service.habits.title}'s least window. "
            "If yours is larger, say so with --context-tokens."
        )
    return choice


def _pick_model(service: KeyedService) -> str:
    if service.habits.needs_resource and is_interactive():
        return str(click.prompt("Your deployment's name", err=True))
    models = operations.model_service.offered_models(service).models
    shown, more = models[:_MOST_OFFERED], len(models[_MOST_OFFERED:])
    if not is_interactive():
        names = ", ".join(each.name for each in shown) + (f", and {more} more" if more else "")
        raise Refusal(f"no model is named; give --model one of those at {service.origin}: {names}")
    note(f"Current models at {service.origin}:")
    for number, each in enumerate(shown, 1):
        note(f"{number:3}  {each.name}" + (f" (until {each.ends_on})" if each.ends_on else ""))
    if more:
        note(f"     and {more} more, which you can give by name")
    answers = {each.name: each.name for each in models}
    answers |= {str(number): each.name for number, each in enumerate(shown, 1)}
    while (typed := click.prompt("Model, by number or name", err=True).strip()) not in answers:
        note(f"That is not in the list. Give a number from 1 to {len(shown)}.")
    return answers[typed]


def _offer_probe(settings: Settings) -> None:
    if not (is_interactive() and click.confirm("Test it with one small call?", True, err=True)):
        return
    seen = operations.gateway.probe(settings)
    if not seen.healthy:
        raise Refusal(f"the choice is saved, and its test failed: {seen.failure}")
    note(f"{seen.service} answered.")
    if seen.unrecorded:
        raise Refusal(seen.unrecorded)


def _read_key() -> str:
    """Reads the key from the terminal or a pipe, and refuses one that would be cut short."""
    if sys.stdin.isatty():
        key: str = click.prompt(
            "API key", hide_input=True, err=True, default="", show_default=False
        )
        if len(key) >= _TERMINAL_LINE_BYTES:
            raise Refusal("the key is too long for a terminal to pass on whole; pipe it in")
        return key
    piped = sys.stdin.buffer.read(_MOST_KEY_BYTES)
    if sys.stdin.buffer.read(_MOST_KEY_BYTES).strip():
        raise Refusal(f"the key is longer than {_MOST_KEY_BYTES:,} bytes; pipe in the key alone")
    return piped.decode("utf-8-sig", "replace")


def _print(choice: object) -> None:
    from oko.documents import document

    fields = fields_of(document(choice))
    if fields["provider"] == "brama" and not operations.offers.has_brama_configured(
        Settings.read()
    ):
        note("No judge is chosen, so these are only defaults; `oko setup` chooses one.")
    facts(fields)
