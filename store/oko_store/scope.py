"""Which messages a list or a pass covers."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Scope:
    session_key: str | None = None
    product: str | None = None
    since: datetime | None = None
    message_id: str | None = None

    @property
    def is_named(self) -> bool:
        """Naming a session or a message judges it now, and ahead of any bulk pass."""
        return bool(self.session_key or self.message_id)

    def values(self, **others: object) -> dict[str, Any]:
        return asdict(self) | {"named": self.is_named} | others


RECORD_RUNTIME = "oko-record"

IS_TRANSCRIPT = f"s.runtime <> '{RECORD_RUNTIME}'"
PRODUCT_ID = (
    "(SELECT coalesce(merged_into, id) FROM products WHERE lower(name) = lower(%(product)s))"
)

SESSION_IN_SCOPE = f"""
    (%(session_key)s::text IS NULL OR s.key = %(session_key)s)
    AND (%(product)s::text IS NULL OR s.product_id = {PRODUCT_ID})
"""
"""A condition on `sessions s`."""

ACTIVE_IN_SCOPE = f"""
    {SESSION_IN_SCOPE} AND (%(since)s::timestamptz IS NULL OR s.active_at >= %(since)s)
    AND ({IS_TRANSCRIPT} OR s.key = %(session_key)s)
"""
"""The same, for work that takes a session whole. A record counts as one only if it is named."""

MESSAGE_IN_SCOPE = f"""
    {SESSION_IN_SCOPE}
    AND (%(since)s::timestamptz IS NULL OR coalesce(m.at, s.active_at) >= %(since)s)
    AND (%(message_id)s::text IS NULL OR m.id IS NULL OR m.id = %(message_id)s)
"""
"""A condition on `messages m` and `sessions s`. With no time or no message, the session decides."""
