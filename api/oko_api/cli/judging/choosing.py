"""Choosing a judge from those that this machine has, by number or by name."""

from __future__ import annotations

import click

from oko.model.agents import PROGRAMS
from oko.model.providers import PROVIDERS
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line
from oko_api.cli.judging.agent_judge import choose_agent
from oko_api.cli.judging.model_service import choose_provider
from oko_api.cli.output import cell, note
from oko_api.operations import judging as operations

_BRAMA = "brama"


def offer_judges(settings: Settings) -> bool:
    """Asks until a judge is chosen, or none is wanted. Enter only ever keeps the present one."""
    while True:
        offers = operations.offers.offers(settings)
        note("A model reads your sessions, with known kinds of secret masked. Best first:")
        for number, offer in enumerate(offers, 1):
            note(f"  {number}  {cell(offer.title)}")
            note(f"     {offer.cost} {cell(offer.destination)}")
            if offer.last_refusal:
                note(f"     It last failed: {one_line(offer.last_refusal, 200)}")
        keeps = offers[0].name == operations.offers.CURRENT and not offers[0].last_refusal
        note(f"  {len(offers) + 1}  None for now")
        if (number := _ask_number("Which one", len(offers) + 1, 1 if keeps else None)) > len(
            offers
        ):
            return False
        name = offers[number - 1].name
        try:
            if name == operations.offers.ANOTHER:
                name = _ask_provider()
            choose_named(settings, name, None, None, yes=False)
            return True
        except Refusal as refusal:
            note(f"{cell(refusal)}\n")


def choose_named(
    settings: Settings, name: str, model: str | None, origin: str | None, *, yes: bool
) -> None:
    from oko.model.declaration import required_service

    if name not in (operations.offers.CURRENT, *_names(settings)):
        raise Refusal(f"no judge is named {name}; give --judge one of {names_here(settings)}")
    if origin and name not in PROVIDERS:
        raise Refusal(f"--origin is a provider's address, and {name} takes none; leave it out")
    if model and name in (operations.offers.CURRENT, _BRAMA):
        raise Refusal(f"--judge {name} takes no --model; leave it out")
    if name in PROGRAMS:
        choose_agent(settings, name, model, yes=yes)
    elif name in PROVIDERS:
        found = operations.offers.provider_offer(settings, name)
        choose_provider(settings, name, key=found.key, model=model, origin=origin or found.origin)
    elif name == operations.offers.LOCAL:
        operations.model_service.use_embedded(settings, model, None, note)
    elif name == _BRAMA and settings.provider_path.exists():
        operations.model_service.clear_service(settings)
    note(f"The judge is {cell(required_service(settings).name)}.")


def names_here(settings: Settings) -> str:
    return ", ".join(_names(settings))


def _names(settings: Settings) -> list[str]:
    brama = [_BRAMA] * operations.offers.has_brama_configured(settings)
    return [*PROGRAMS, *PROVIDERS, *brama, operations.offers.LOCAL]


def _ask_provider() -> str:
    keyed = [name for name, provider in PROVIDERS.items() if provider.key_variables]
    for number, name in enumerate(keyed, 1):
        note(f"  {number}  {PROVIDERS[name].title}")
    note("For any other, stop here and run `oko model-service set --origin URL`.")
    return keyed[_ask_number("Which provider", len(keyed), None) - 1]


def _ask_number(question: str, most: int, default: int | None) -> int:
    def number_in(typed: str) -> int:
        if str(typed).strip() not in map(str, range(1, most + 1)):
            raise click.UsageError(f"give a number from 1 to {most}")
        return int(typed)

    return int(click.prompt(f"{question}, 1 to {most}", default, value_proc=number_in, err=True))
