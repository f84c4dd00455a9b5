"""Checking and storing a message to a session, and reading its inbox."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from oko.executors import SUPERVISOR, Role, presence_of
from oko.lake.discovery import files_named
from oko.lake.records import count_lines
from oko.masking import mask
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line, printable
from oko_actors.registers.exclusions import refuse_excluded
from oko_api.operations.connection import changing, registers
from oko_api.operations.declaration import Id, Local, Time, Words, one_of, operation
from oko_api.operations.defects.defects import DefectDetail, detail_of, require_open, require_owner
from oko_api.operations.supervision.delivery import Outgoing, deliver
from oko_api.operations.supervision.roles import session_or_role, session_or_terminal
from oko_api.operations.supervision.scorecards import opening_for
from oko_store.database import Connection
from oko_store.defects import defects
from oko_store.supervision import roles, sends
from oko_store.supervision.sends import NewSend, Post

MOST_CHARACTERS = 12_000


@dataclass(frozen=True)
class Draft:
    text: str
    sender: str | None
    defect: str | None
    kind: str


@operation("sessions.send")
def send(
    settings: Settings,
    id: Id,
    text: Words,
    sender: Annotated[Id | None, Field(alias="from")] = None,
    defect: Id | None = None,
    kind: Annotated[str, one_of("instruction", "redirect", "review")] = "instruction",
    socket: Local[str | None] = None,
) -> Post:
    """Queue a message for a session or type it at its prompt, or else keep it in its inbox."""
    with changing(settings) as connection:
        outgoing = record_send(connection, settings, id, Draft(text, sender, defect, kind), socket)
    return deliver(settings, outgoing)


def record_send(
    connection: Connection, settings: Settings, name: str, message: Draft, socket: str | None
) -> Outgoing:
    """Checks and stores a send. Hold `Lock.DEFECTS`, and commit before delivering it."""
    if printable(message.text) != message.text.replace("\r\n", "\n"):
        raise Refusal(
            "the text holds a control character, which a terminal would take as a key; remove it"
        )
    if len(message.text) > MOST_CHARACTERS:
        raise Refusal(
            f"the text is longer than {MOST_CHARACTERS:,} characters; "
            "put it in a file, and send its path"
        )
    tree = roles.at(connection)
    key = session_or_terminal(connection, settings, name)
    refuse_excluded(connection, settings, key)  # a send is stored
    sender = message.sender and session_or_role(connection, settings, message.sender)
    defect = detail_of(connection, message.defect) if message.defect else None
    if defect:
        _check_dispatch(connection, settings, tree, defect, key)
    is_supervised = sender and _supervises(tree, sender, key, is_instruction=defect is not None)
    parts = (
        opening_for(connection, settings, key) if is_supervised else None,
        message.text,
        _dispatch(connection, defect) if defect else None,
    )
    text = printable("\n\n".join(filter(None, parts)))
    role, defect_id = tree.get(key), defect.id if defect else None
    path, position = _position(settings, key)
    channel, note = ("pane", None) if role else ("inbox", "it is not adopted")
    new = NewSend(key, sender, message.kind, defect_id, mask(text), channel, note, path, position)
    return Outgoing(sends.add(connection, new), text, role, socket)


def read_inbox(settings: Settings, name: str, *, peek: bool, is_key: bool = False) -> list[Post]:
    """Takes the messages that await a session. `is_key` accepts one that Oko has not seen."""
    with registers(settings) as connection:
        key = name if is_key else session_or_role(connection, settings, name)
        if not peek:
            return sends.take_inbox(connection, key)
        return [
            p for p in sends.posts(connection, key, None) if (p.session, p.where) == (key, "inbox")
        ]


@contextmanager
def taking_inbox(settings: Settings, key: str) -> Iterator[list[Post]]:
    """Yields the messages that await a session. They stay unread if the block fails."""
    with registers(settings) as connection, connection.transaction():
        yield sends.take_inbox(connection, key)


@operation("sessions.posts")
def list_posts(
    settings: Settings,
    session: Id | None = None,
    since: Time | None = None,
    until: Time | None = None,
) -> list[Post]:
    """List the messages kept for a session or sent by it."""
    with registers(settings) as connection:
        key = session and session_or_role(connection, settings, session)
        found = sends.posts(connection, key, since)
    return [each for each in found if until is None or each.sent_at < until]


def _supervises(tree: dict[str, Role], sender: str, key: str, *, is_instruction: bool) -> bool:
    """Agrees with how the turn is settled. A plain send to a session with no role never is."""
    if key in tree:
        return tree[key].supervisor == sender
    return not is_instruction and sender in tree and tree[sender].role == SUPERVISOR


def _check_dispatch(
    connection: Connection,
    settings: Settings,
    tree: dict[str, Role],
    defect: DefectDetail,
    key: str,
) -> None:
    require_open(defect)
    require_owner(defect, key)
    handed_on = ("reopened", "claim released", "continued")
    afresh = max(
        (c.at for c in defect.history if c.change in handed_on), default=defect.recorded_at
    )
    for earlier in sends.instructions(connection, defect=defect.id):
        role = tree.get(earlier.session)
        has_stopped = role is not None and presence_of(role, settings.host).alive is False
        is_current = earlier.state in ("sent", "followed") and earlier.sent_at >= afresh
        if earlier.session != key and is_current and not has_stopped and defect.owner is None:
            raise Refusal(
                f"{earlier.id}, the instruction to {earlier.session} on {defect.id}, still holds; "
                f"`oko instructions settle` judges it, and `oko defects claim` overrides it"
            )


def _dispatch(connection: Connection, defect: DefectDetail) -> str:
    shape = f'The mistake behind it is "{defect.shape}". ' if defect.shape else ""
    others = defects.open_like(connection, defect.id)[:10]
    shape += f"Also open from that mistake: {', '.join(others)}. " if others else ""
    return (
        f'This concerns {defect.id}, "{one_line(defect.title, 200)}". {shape}Before the repair, '
        "look for defects of the same kind, and sweep the source for the same construct. "
        f"A repair is recorded only after: oko defects shape-review {defect.id} --revision HEAD"
    )


def _position(settings: Settings, key: str) -> tuple[str | None, int]:
    if (file := files_named(settings, key).get(key)) and file.has_lines:
        with suppress(OSError, Refusal):  # the time of the send then stands in
            return str(file.path), count_lines(file.path)
    return None, 0
