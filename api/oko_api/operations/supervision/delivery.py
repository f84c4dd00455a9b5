"""Getting a stored send to its session: by its program's queue, its pane, or else its inbox."""

from dataclasses import dataclass

from filelock import FileLock, Timeout

from oko.codex_daemon import codex_thread
from oko.executors import Role, presence_of
from oko.refusals import Refusal, Unconfirmed
from oko.session_marks import INBOX, mark
from oko.settings import Settings
from oko.terminal import pane_of
from oko_api.operations.connection import registers
from oko_store.database import Connection
from oko_store.supervision import sends
from oko_store.supervision.sends import Post

_TYPING_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Outgoing:
    id: str
    text: str
    role: Role | None
    """None if the send is in the inbox already."""
    socket: str | None


def deliver(settings: Settings, outgoing: Outgoing) -> Post:
    with registers(settings) as connection:
        if role := outgoing.role:
            try:
                if not _queue(connection, settings, role, outgoing):
                    _type(connection, settings, role, outgoing)
            except Unconfirmed as doubt:  # a copy in the inbox could make it arrive twice
                sends.set_channel(connection, outgoing.id, "pane", str(doubt))
                raise Refusal(f"{outgoing.id} may not have arrived: {doubt}") from None
            except Refusal as refusal:
                sends.set_channel(connection, outgoing.id, "inbox", str(refusal))
        post = sends.post(connection, outgoing.id)
    if post.where == "inbox":
        mark(settings.home, INBOX, post.session)
    return post


def _queue(connection: Connection, settings: Settings, role: Role, outgoing: Outgoing) -> bool:
    if presence_of(role, settings.host).alive is False:  # its thread would work with no terminal
        return False
    is_offered = False
    try:
        with codex_thread(settings, role) as thread:
            if thread is None:
                return False
            is_offered = True
            note = thread.queue(outgoing.text)
    except Refusal as refusal:
        if is_offered and isinstance(refusal, Unconfirmed):
            raise
        return False
    sends.set_channel(connection, outgoing.id, "queue", note, is_delivered=True)
    return True


def _type(connection: Connection, settings: Settings, role: Role, outgoing: Outgoing) -> None:
    try:  # two sends at once would both find the prompt empty
        with FileLock(settings.home / "typing.lock", timeout=_TYPING_WAIT_SECONDS):
            pane_of(role, settings.host, outgoing.socket).type(outgoing.text)
    except Timeout:
        raise Refusal("another send is still being typed") from None
    sends.set_channel(connection, outgoing.id, "pane", None, is_delivered=True)
