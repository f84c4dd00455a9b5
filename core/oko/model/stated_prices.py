"""The prices that the operator states, for models that the price table lacks or gets wrong."""

import tomllib
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from oko.refusals import Refusal

PRICES_FILE = "prices.toml"
_MOST = 1_000_000


@dataclass(frozen=True)
class StatedPrice:
    """US dollars for a million tokens. Cached ones cost as much as `input` unless stated."""

    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None

    def of(self, input_tokens: int, output_tokens: int, read: int, written: int) -> Decimal:
        cached = ((read, self.cache_read), (written, self.cache_write))
        extra = sum(tokens * (own - self.input) for tokens, own in cached if own is not None)
        return (input_tokens * self.input + output_tokens * self.output + extra) / 1_000_000


def example_line(model: str) -> str:
    return f'"{model}" = {{ input = 3, output = 15 }}'


def stated_price(home: Path, model: str) -> StatedPrice | None:
    path = home / PRICES_FILE
    advice = f"write dollars for a million tokens, as in {example_line(model)}"
    try:
        models = tomllib.loads(path.read_text(encoding="utf-8"), parse_float=Decimal)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}; mend or remove it") from None
    except ValueError as error:
        raise Refusal(f"{path} is not valid TOML: {error}; {advice}") from None
    if unusable := [name for name, stated in models.items() if not _is_price(stated)]:
        raise Refusal(f"{path} gives no usable price for {unusable[0]}; {advice}")
    if model not in models:
        return None
    return StatedPrice(**{name: Decimal(amount) for name, amount in models[model].items()})


def _is_price(stated: object) -> bool:
    return (
        isinstance(stated, dict)
        and {"input", "output"} <= stated.keys() <= StatedPrice.__dataclass_fields__.keys()
        and all(type(n) in (int, Decimal) and 0 <= float(n) <= _MOST for n in stated.values())
    )
