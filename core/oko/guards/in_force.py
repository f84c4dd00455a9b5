"""The guards in force, copied to one private file so that the hook needs no Postgres."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from oko.folders import Folder, remotes_of, repository
from oko.guards.guard import Guard, checked
from oko.products import is_shared_folder, main_checkout, resolve_product
from oko.refusals import Refusal
from oko.text import one_line

FILE = "guards.json"
UNREADABLE = f"{FILE} cannot be read"


@dataclass(frozen=True)
class ActiveGuard:
    lesson: str
    guard: Guard
    rule: str
    words: Sequence[str] = ()
    """The user's own words that the rule came from."""
    product: str | None = None
    """None for everywhere."""
    folders: Sequence[str] = ()
    remotes: Sequence[str] = ()
    paused_until: datetime | None = None

    def explained(self) -> str:
        lines = [f"The user's rule ({self.lesson}, which {self.guard}): {one_line(self.rule, 600)}"]
        lines += (
            f'What the user said then, which is no new request: "{one_line(words, 240)}"'
            for words in self.words[:2]
            if words != self.rule
        )
        return "\n".join(lines)

    def applies_in(self, directory: str, user_home: Path) -> bool:
        if self.paused_until and self.paused_until > datetime.now(UTC):
            return False
        if self.product is None:
            return True
        if resolve_product(directory, None, user_home, {}).name.lower() == self.product.lower():
            return True
        # A session that ran in the home folder does not make every checkout part of its product.
        own = (f for f in self.folders if not (is_shared_folder(f) or Path(f) == user_home))
        if directory in self.folders or any(Folder(f, user_home).holds(directory) for f in own):
            return True
        checkout = main_checkout(Path(directory), user_home) if self.remotes else None
        return bool(checkout and remotes_of(checkout / ".git") & {*map(repository, self.remotes)})


def write_in_force(home: Path, guards: Iterable[ActiveGuard]) -> None:
    from oko.files import write_private  # its imports would slow every hook

    listed = [asdict(guard) for guard in guards]
    write_private(home / FILE, json.dumps(listed, indent=1, default=datetime.isoformat))


def read_in_force(home: Path) -> list[ActiveGuard]:
    try:
        return [
            ActiveGuard(
                **each
                | {
                    "guard": checked(each["guard"]["kind"], each["guard"]["pattern"]),
                    "paused_until": (until := each["paused_until"])
                    and datetime.fromisoformat(until),
                }
            )
            for each in json.loads((home / FILE).read_bytes())
        ]
    except FileNotFoundError:
        return []
    except (OSError, ValueError, TypeError, KeyError, Refusal) as error:
        raise Refusal(
            f"{home / UNREADABLE} ({error}), so no lesson's guard applies; "
            "`oko doctor` writes it again"
        ) from None
