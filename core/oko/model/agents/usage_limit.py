"""A plan's usage limit, remembered until it resets so that no call is started in vain."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from oko.files import write_private
from oko.model.failures import ServiceFailure
from oko.model.services import Service
from oko.settings import Settings
from oko.times import recorded_time, rfc3339

_UNKNOWN_RESET = timedelta(minutes=30)
_LONGEST_RESET = timedelta(days=32)


class LimitReached(ServiceFailure):
    """The plan's allowance is spent."""

    def __init__(self, cause: str, resets_at: datetime | None) -> None:
        super().__init__(cause)
        self.resets_at = resets_at


@dataclass(frozen=True)
class UsageLimit:
    """It is kept for each model, since a plan can limit one and still allow another."""

    settings: Settings
    service: Service

    def check(self) -> None:
        """Raises while the limit stands."""
        with suppress(OSError, UnicodeError):
            until = recorded_time(self._path.read_text("utf-8").strip())
            if until and until > datetime.now(UTC):
                raise self._failure("", f"it is not asked before {_shown(until)}")

    def remember(self, reached: LimitReached) -> ServiceFailure:
        """Holds off further calls, and returns the failure that says until when."""
        now, until = datetime.now(UTC), reached.resets_at
        if until and now < until < now + _LONGEST_RESET:
            when = f"it resets at {_shown(until)}"
        else:
            until = now + _UNKNOWN_RESET
            when = f"with no reset time to go by, it is not asked before {_shown(until)}"
        with suppress(OSError):  # the next call then meets the limit itself
            write_private(self._path, rfc3339(until) + "\n")
        return self._failure(f" ({reached})", when)

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

    @property
    def _path(self) -> Path:
        return self.settings.home / "usage-limits" / self.service.route

    def _failure(self, said: str, when: str) -> ServiceFailure:
        return ServiceFailure(
            f"{self.service.provider} has reached your plan's usage limit{said}, and {when}; "
            "routines go on after that, and `oko tasks judge --probe` tries sooner"
        )


def _shown(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M %Z")
