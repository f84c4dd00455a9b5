"""What tokens cost in US dollars, as the operator states or as genai-prices lists."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from oko.model.bills import Bill
from oko.model.exchange import Call, Request
from oko.model.stated_prices import PRICES_FILE, example_line
from oko.refusals import Refusal

if TYPE_CHECKING:
    from oko.model.services import Service


def price(
    service: Service,
    input_tokens: int,
    output_tokens: int,
    *,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
    calls: int = 1,
    answered_by: str | None = None,
) -> Decimal | None:
    """Returns the price of these tokens, or None if it is unknown. For a plan, the list price.

    `input_tokens` includes the cached ones. Give `calls` with the tokens of several, since some
    models charge more for one long prompt. `answered_by` counts if the chosen name is an alias.
    """
    read = min(cache_read_tokens, input_tokens)
    tokens = input_tokens, output_tokens, read, min(cache_write_tokens, input_tokens - read)
    if service.stated_price:
        return service.stated_price.of(*tokens)
    if service.billing == "free":
        return Decimal(0)
    vendor, calls = service.vendor or _vendor_at(service.origin), max(calls, 1)
    if vendor is None:
        return None
    for model in filter(
        None, (service.model, answered_by, _newest_of_family(vendor, service.model))
    ):
        if (each := _listed(vendor, model, *(round(n / calls) for n in tokens))) is not None:
            return each * calls
    return None


def price_in_words(service: Service, amount: Decimal | None) -> str:
    """Words what `price` gave, such as "$0.42", "price unknown" or "paid from your plan"."""
    return Bill.of(1, amount, on_plan=service.billing == "plan").words


def require_price(service: Service, flag: str) -> None:
    """Refuses the limit that this flag sets, if the service's price is unknown."""
    if price(service, 1, 1) is None:
        raise Refusal(cannot_limit(service, flag))


def cannot_limit(service: Service, flag: str) -> str:
    return (
        f"{flag} needs the price of {service.name}, which is unknown; limit tokens instead, or "
        f"state dollars for a million tokens in $OKO_HOME/{PRICES_FILE}, "
        f"as in {example_line(service.model)}"
    )


@dataclass(kw_only=True)
class PricedCall(Call):
    """A call, with its price when it was made."""

    asked: str
    """The model, as it was chosen."""
    expected_output_tokens: int
    """The length of an answer without reasoning, to set against what the model took."""
    cost: Decimal | None
    on_plan: bool

    @classmethod
    def of(
        cls, call: Call, request: Request, service: Service, answered_by: str | None = None
    ) -> Self:
        cost = price(
            service,
            *call.tokens,
            cache_read_tokens=call.cache_read_tokens,
            cache_write_tokens=call.cache_write_tokens,
            answered_by=answered_by,
        )
        return cls(
            **vars(call),
            asked=service.asked,
            expected_output_tokens=request.reply_tokens,
            cost=cost,
            on_plan=service.billing == "plan",
        )


@cache
def _vendor_at(origin: str) -> str | None:
    """Returns whose address this is. A model's name is no proof, since any gateway can serve it."""
    if not origin.startswith("https://"):
        return None
    from genai_prices.data import providers

    end_of_host = len(f"https://{urlsplit(origin).hostname}")
    for provider in providers:
        found = re.match(provider.api_pattern, origin)
        # Many patterns would also match a longer host, such as api.openai.com.example.org.
        if found and (found.end() >= end_of_host or found[0].endswith(".")):
            return provider.id
    return None


@cache
def _newest_of_family(vendor: str, alias: str) -> str | None:
    """Returns the newest listed model that one of Claude Code's aliases, such as `opus`, names."""
    from genai_prices.data import providers

    listed = (model.id for each in providers if each.id == vendor for model in each.models)
    family = [name for name in listed if re.fullmatch(rf"claude-{re.escape(alias)}(-\d+)+", name)]
    return max(family, key=lambda name: [*map(int, re.findall(r"\d+", name))], default=None)


def _listed(
    vendor: str, model: str, input_tokens: int, output_tokens: int, read: int, written: int
) -> Decimal | None:
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    try:
        listed = calc_price(usage, model, provider_id=vendor)
    except LookupError:
        return None
    # The table also lists models with no price for tokens, and would count those as free.
    has_price = listed.model_price.input_mtok is not None or model.endswith(":free")
    return listed.total_price if has_price else None
