"""The layout of the overview's chart."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from oko.effects import Rate
from oko_api.operations.reports.overview import Overview
from oko_api.wording import is_too_few, rate_words

_MOST_MODELS = 8


@dataclass(frozen=True)
class Bar:
    week: datetime
    until: datetime
    judged: int
    defects: int

    @property
    def rate(self) -> float:
        return 100 * self.defects / self.judged if self.judged else 0

    @property
    def words(self) -> str:
        return rate_words(Rate.of(self.defects, self.judged))

    @property
    def is_thin(self) -> bool:
        return is_too_few(self.judged)


@dataclass(frozen=True)
class Series:
    model: str | None
    bars: list[Bar]
    total: Bar


@dataclass(frozen=True)
class Chart:
    series: list[Series]
    top: float
    """The rate of a full bar. A week of few messages does not set it, and can reach past it."""
    others: int
    """Models that are left out."""


def chart_of(found: Overview) -> Chart:
    every = [_series(found, model) for model in dict.fromkeys(r.model for r in found.rates)]
    shown = sorted(every, key=lambda series: -series.total.judged)[:_MOST_MODELS]
    bars = [bar for series in shown for bar in series.bars]
    rates = [bar.rate for bar in bars if bar.defects and not bar.is_thin]
    top = max(rates or [bar.rate for bar in bars], default=0)
    return Chart(shown, top or 1, len(every) - len(shown))


def _series(found: Overview, model: str | None) -> Series:
    def bar(since: datetime, until: datetime) -> Bar:
        own = [rate for rate in found.rates if rate.model == model and since <= rate.week < until]
        return Bar(since, until, sum(r.judged_messages for r in own), sum(r.defects for r in own))

    bars = [bar(week, week + timedelta(weeks=1)) for week in found.weeks]
    return Series(model, bars, bar(bars[0].week, bars[-1].until))
