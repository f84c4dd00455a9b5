"""Telling the operator of each new thing that needs them, once, if they have asked for it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from oko.files import private_folder, write_private
from oko.masking import mask
from oko.notifier import Item, Notification, notify
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted, one_line, printable
from oko_store.database import Connection
from oko_store.defects import defect_lists
from oko_store.lessons import approvals, lessons
from oko_store.reports import needs
from oko_store.reports.needs import ASK, FAULT, OWED, PROPOSAL, WAITING, Need
from oko_store.scope import Scope
from oko_store.sessions import exclusions
from oko_store.tasks import asks, task_lists

_LOCK_SECONDS = 30
_LINES = 3
_KINDS = {
    ASK: "Question",
    WAITING: "Waiting for your answer",
    OWED: "Unfinished",
    FAULT: "Fault",
    PROPOSAL: "Proposal",
}


@dataclass(frozen=True)
class Subscription:
    command: str | None
    """None for the desktop."""
    told: list[str]
    failure: str | None = None
    """Why the last try failed."""


def is_on(settings: Settings) -> bool:
    return _path(settings).exists()


def subscription(settings: Settings) -> Subscription | None:
    try:
        return Subscription(**json.loads(_path(settings).read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):
        raise Refusal(
            f"{_path(settings)} is damaged; remove it, and see `oko routines notify --help`"
        ) from None


def turn_on(connection: Connection, settings: Settings, command: str | None) -> None:
    """Sends a first notification, and keeps the choice if that works. What waits now is not new."""
    hello = Notification("Oko", "You will be told here when something new needs you.")
    with _locked(settings):
        notify(hello, command, settings.environment)
        _save(settings, Subscription(command, [*map(_key, needs.ranked(connection, Scope()))]))


def turn_off(settings: Settings) -> None:
    with _locked(settings):
        _path(settings).unlink(missing_ok=True)


def tell_of_new(connection: Connection, settings: Settings) -> None:
    """Sends one notification for all that is new. After a failure, it is all still new."""
    if not is_on(settings):
        return
    with _locked(settings):
        if (chosen := subscription(settings)) is None:
            return
        told = set(chosen.told)
        new = [need for need in needs.ranked(connection, Scope()) if _key(need) not in told]
        if not (new and (items := _items(connection, new))):
            return
        try:
            notify(_notification(items), chosen.command, settings.environment)
        except (Refusal, OSError) as failure:
            _save(settings, replace(chosen, failure=mask(str(failure))))
        else:
            _save(settings, Subscription(chosen.command, [*chosen.told, *map(_key, new)]))


def _items(connection: Connection, new: list[Need]) -> list[Item]:
    """Leaves out excluded sessions, since a command may send its text anywhere."""
    ids, withheld = [need.id for need in new], exclusions.withheld_keys(connection)
    excluded_products = {r.name for r in exclusions.rules(connection) if r.kind == "product"}
    drawn_from_withheld = {
        lesson.id
        for lesson in (lessons.newest_first(connection, Scope()) if withheld else [])
        if any(cited.session_key in withheld for cited in lesson.evidence)
    }
    titles = {
        task.id: task.title if task.title and not task.small_local_judge else task.request
        for task in task_lists.by_id(connection, ids).values()
        if task.session_key not in withheld
    }
    titles |= {
        fault.id: fault.id if fault.small_local_judge else fault.title
        for fault in defect_lists.by_id(connection, ids).values()
        if withheld.isdisjoint(cited.session_key for cited in fault.evidence)
    }
    titles |= {
        ask.id: ask.question
        for ask in asks.newest_first(connection, only_open=True, limit=None)
        if ask.asked_by not in withheld
    }
    titles |= {
        each.id: each.text
        for each in approvals.newest_first(connection, Scope(), only_pending=True)
        if each.subject not in drawn_from_withheld
        and each.target not in withheld
        and each.product not in excluded_products
    }
    return [
        Item(need.kind, need.id, need.product, printable(one_line(mask(titles[need.id]), 160)))
        for need in new
        if need.id in titles
    ]


def _notification(items: list[Item]) -> Notification:
    lines = [
        printable(f"{_KINDS[item.kind]}{f' in {item.product}' * bool(item.product)}: {item.title}")
        for item in items[:_LINES]
    ]
    lines += [f"And {len(items) - _LINES:,} more: oko report"] * (len(items) > _LINES)
    title = f"Oko: {counted(len(items), 'new thing')} for you"
    return Notification(title, "\n".join(lines), items)


def _key(need: Need) -> str:
    return f"{need.kind} {need.id}"


def _path(settings: Settings) -> Path:
    return settings.home / "notify.json"


def _save(settings: Settings, chosen: Subscription) -> None:
    write_private(_path(settings), json.dumps(asdict(chosen)))


@contextmanager
def _locked(settings: Settings) -> Iterator[None]:
    try:
        with FileLock(private_folder(settings.home) / "notify.lock", timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise Refusal("another process is still sending a notification; try again") from None
