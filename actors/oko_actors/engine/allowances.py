"""What is left of each limit, in tokens or in dollars: a pass's own, and the day's."""

from dataclasses import dataclass

from oko.model.bills import dollars
from oko.model.spending import Spend, Unit
from oko_store.fleet.passes import Pass
from oko_store.fleet.routines import Limits


@dataclass(frozen=True)
class Allowance:
    unit: Unit
    whole: float
    left: float
    flag: str
    name: str
    """What a pass that reaches it reports."""

    def covers(self, spend: Spend) -> bool:
        """An unknown cost is never covered, and what costs nothing always is."""
        needed = spend.counted_in(self.unit)
        return needed is not None and needed <= max(self.left, 0)


def first_short(allowances: list[Allowance], spend: Spend) -> Allowance | None:
    return next((each for each in allowances if not each.covers(spend)), None)


def of_pass(work: Pass, spent: Spend) -> list[Allowance]:
    limits: list[tuple[Unit, float | None, float]] = [
        ("tokens", work.max_tokens, spent.tokens),
        ("cost", work.max_cost, float(spent.cost)),
    ]
    return [
        Allowance(unit, whole, whole - used, f"--max-{unit}", f"--max-{unit} {whole:.16g}")
        for unit, whole, used in limits
        if whole is not None
    ]


def of_day(day: Limits, *, is_backlog: bool) -> list[Allowance]:
    """Old history gets only half, or the day's first tick would leave none for its later work."""
    share, half = (0.5, ", of which older sessions get half") if is_backlog else (1, "")
    limits: list[tuple[Unit, float | None, float, str]] = [
        ("tokens", day.daily_tokens, day.spent_today, f"{day.daily_tokens:,} tokens"),
        ("cost", day.daily_cost, day.cost_today or 0, dollars(day.daily_cost or 0)),
    ]
    return [
        Allowance(
            unit,
            whole,
            whole * share - used,
            f"--daily-{unit}",
            f"the daily budget of {size}{half}; `oko routines set --daily-{unit}` changes it",
        )
        for unit, whole, used, size in limits
        if whole is not None
    ]
