"""The guard against a double submit: a form that arrives twice is carried out once."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Mapping

# After this long, the same form from the same page is taken for a new wish.
_REPEAT_SECONDS = 30


class Submissions:
    def __init__(self) -> None:
        self.count = 0
        """Every form carries it, so one from a page that was drawn later is never a repeat."""
        self._recent: dict[bytes, tuple[float, asyncio.Future[str]]] = {}

    async def once(
        self, operation: str, form: Mapping[str, str], carry_out: Callable[[], Awaitable[str]]
    ) -> str:
        """Returns the address that the form leads to. A repeat gets that of the first."""
        # Only a digest is kept, since a form can hold a key.
        digest = hashlib.sha256(ascii((operation, sorted(form.items()))).encode()).digest()
        now = time.monotonic()
        self._recent = {
            key: (began, outcome)
            for key, (began, outcome) in self._recent.items()
            if not outcome.done() or (key == digest and now - began < _REPEAT_SECONDS)
        }
        if digest not in self._recent:
            self.count += 1
            self._recent[digest] = now, asyncio.ensure_future(carry_out())
        return await asyncio.shield(self._recent[digest][1])
