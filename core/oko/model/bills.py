"""What a number of calls cost together, and how that is said."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, fields
from decimal import Decimal
from typing import Any, Self

from oko.text import counted


def dollars(amount: Decimal | float) -> str:
    """Gives cents, or more digits for a sum that would otherwise look like nothing."""
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


@dataclass(frozen=True)
class Bill:
    calls: int = 0
    _: KW_ONLY
    cost: float | None = 0.0
    """US dollars, without the unpriced calls and a plan's. None if that leaves out all of them."""
    unpriced_calls: int = 0
    """Paid by the token, at a price that is unknown."""
    plan_calls: int = 0
    """Paid from a subscription."""
    plan_list_price: float | None = 0.0
    """What those would have cost by the token. None unless that is known of each."""

    @classmethod
    def of(
        cls, calls: int, amount: Decimal | float | None, *, on_plan: bool = False, **others: Any
    ) -> Self:
        """Returns the bill of calls that were all paid for in one way."""
        known = 0.0 if not calls else None if amount is None else float(amount)
        if on_plan:
            return cls(calls, plan_calls=calls, plan_list_price=known, **others)
        return cls(calls, cost=known, unpriced_calls=calls * (known is None), **others)

    @classmethod
    def total(cls, bills: Iterable[Self]) -> Self:
        parts = [*bills]
        sums: dict[str, Any] = {
            each.name: round(sum(getattr(part, each.name) or 0 for part in parts), 10)
            for each in fields(cls)
        }
        if 0 < sums["unpriced_calls"] == sums["calls"] - sums["plan_calls"]:
            sums["cost"] = None
        if any(part.plan_list_price is None for part in parts):
            sums["plan_list_price"] = None
        return cls(**sums)

    @property
    def words(self) -> str:
        listed = (
            f" ({dollars(self.plan_list_price)} at list prices)" if self.plan_list_price else ""
        )
        if 0 < self.plan_calls == self.calls:
            return f"paid from your plan{listed}"
        if self.cost is None:
            said = "price unknown"
        elif self.unpriced_calls:
            said = (
                f"{dollars(self.cost)} plus {counted(self.unpriced_calls, 'call')} of unknown price"
            )
        else:
            said = dollars(self.cost) if self.cost else "no charge"
        on_plan = f", and {counted(self.plan_calls, 'call')} paid from your plan{listed}"
        return said + on_plan * bool(self.plan_calls)
