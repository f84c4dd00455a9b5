"""Reading and writing instants. A time that cannot be read is absent, never guessed."""

import re
from datetime import UTC, datetime, timedelta

from oko.refusals import Refusal

_AGE = re.compile(r"([0-9]{1,4})([mhdw])")
_AGE_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# As seconds this is the year 5138, and as milliseconds 1973.
_LEAST_EPOCH_MILLISECONDS = 1e11


def recorded_time(value: object) -> datetime | None:
    """A transcript's time: ISO 8601 (UTC unless it says otherwise) or an epoch number."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if isinstance(value, int | float) and not isinstance(value, bool) and value > 0:
            seconds = value / 1000 if value >= _LEAST_EPOCH_MILLISECONDS else value
            return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def typed_time(value: str) -> datetime:
    """A time as a person gives it: an age such as `7d`, or a date or time, local by default."""
    if age := _AGE.fullmatch(value):
        return datetime.now(UTC) - _length(age)
    try:
        return datetime.fromisoformat(value).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refusal(
            f"{value} is not an age such as 12h, 7d or 2w, a date such as 2026-01-31, "
            "or a time such as 2026-01-31T08:00:00Z"
        ) from None


def typed_duration(value: str) -> timedelta:
    if not (given := _AGE.fullmatch(value)) or not _length(given):
        raise Refusal(f"{value} is not a length of time such as 30m, 2h, 7d or 2w")
    return _length(given)


def _length(age: re.Match[str]) -> timedelta:
    return timedelta(**{_AGE_UNITS[age[2]]: int(age[1])})


def rfc3339(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
