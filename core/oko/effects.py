"""Whether a mistake became rarer after something was done about it."""

import math
from dataclasses import dataclass
from typing import Self

TOO_EARLY, FEWER, MORE, NO_CLEAR_CHANGE = "too early to tell", "fewer", "more", "no clear change"
NO_RATE = "no rate to measure"

_Z = 1.96
LEAST_MESSAGES = 30
# Instances expected at the old rate. Below three, seeing none is likely by chance.
_LEAST_EXPECTED, _AMPLE_EXPECTED = 3, 10


@dataclass(frozen=True)
class Rate:
    instances: int
    messages: int
    per_hundred: float | None
    low: float | None
    """With `high`, Wilson's 95% interval, per hundred."""
    high: float | None

    @classmethod
    def of(cls, instances: int, messages: int) -> Self:
        if not messages:
            return cls(instances, 0, None, None, None)
        shares = _wilson(instances, messages)
        share, low, high = (round(100 * each, 2) for each in shares)
        return cls(instances, messages, share, low, high)


def verdict(before: Rate, after: Rate) -> str:
    """Says whether the rate changed, by Newcombe's 95% interval for the difference."""
    if not before.messages or after.messages < LEAST_MESSAGES:
        return TOO_EARLY
    was, was_low, was_high = _wilson(before.instances, before.messages)
    now, now_low, now_high = _wilson(after.instances, after.messages)
    expected = was * after.messages
    if now - was > math.hypot(now - now_low, was_high - was):
        return MORE
    if was - now > math.hypot(was - was_low, now_high - now) and expected >= _LEAST_EXPECTED:
        return FEWER
    return NO_CLEAR_CHANGE if expected >= _AMPLE_EXPECTED else TOO_EARLY


def _wilson(instances: int, messages: int) -> tuple[float, float, float]:
    share, weight = min(1, instances / messages), _Z**2 / messages
    centre = (share + weight / 2) / (1 + weight)
    margin = math.sqrt(share * (1 - share) * weight + weight**2 / 4) / (1 + weight)
    return share, max(0.0, centre - margin), min(1.0, centre + margin)
