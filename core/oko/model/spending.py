"""What a budget counts: tokens and US dollars together."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

Unit = Literal["tokens", "cost"]


@dataclass(frozen=True)
class Spend:
    tokens: int = 0
    cost: Decimal = Decimal(0)
    unpriced_tokens: int = 0
    """Those of the tokens that the cost leaves out."""

    @staticmethod
    def of(tokens: int, cost: Decimal | None) -> "Spend":
        return Spend(tokens, unpriced_tokens=tokens) if cost is None else Spend(tokens, cost)

    def __add__(self, other: "Spend") -> "Spend":
        unpriced = self.unpriced_tokens + other.unpriced_tokens
        return Spend(self.tokens + other.tokens, self.cost + other.cost, unpriced)

    def __neg__(self) -> "Spend":
        return Spend(-self.tokens, -self.cost, -self.unpriced_tokens)

    def counted_in(self, unit: Unit) -> float | None:
        """Returns None for a cost that is not wholly known."""
        if unit == "tokens":
            return self.tokens
        return None if self.unpriced_tokens else float(self.cost)

    def scaled_to(self, tokens: int) -> "Spend":
        """Returns that many tokens at this one's price for a token, if it has any."""
        return Spend.of(tokens, self.cost * tokens / self.tokens if self.tokens > 0 else None)
