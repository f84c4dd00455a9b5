"""Deciding whether a transcript is of an excluded folder or product, before any of it is kept."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress

from oko.folders import Folder
from oko.lake.checkpoints import Checkpoints, checksums
from oko.lake.discovery import SourceFile, files_named
from oko.lake.opening import read_opening
from oko.lake.records import Tally
from oko.lake.transcript import Transcript
from oko.products import is_shared_folder
from oko.refusals import Refusal
from oko.settings import Settings
from oko_store.database import Connection
from oko_store.sessions import exclusions, products, sources
from oko_store.sessions.exclusions import FOLDER, Rule
from oko_store.sessions.sources import LastRead


class Rules:
    """A session is excluded whole if it worked in any directory that a rule covers."""

    def __init__(
        self, connection: Connection, settings: Settings, only: Rule | None = None
    ) -> None:
        self._connection, self._home = connection, settings.user_home
        self.all = [only] if only else exclusions.rules(connection)
        self._folders = {r: Folder(r.name, self._home) for r in self.all if r.kind == FOLDER}
        self._products = {self._product(r.name): r for r in self.all if r.kind != FOLDER}
        self._decided: dict[tuple[str, str | None], Rule | None] = {}

    def covering(self, directories: Iterable[str], remote: str | None = None) -> Rule | None:
        for directory in directories:
            if (directory, remote) not in self._decided:
                self._decided[directory, remote] = self._decide(directory, remote)
            if rule := self._decided[directory, remote]:
                return rule
        return None

    def covering_what_was_read(self, transcript: Transcript) -> Rule | None:
        return self.covering(transcript.every_directory(), transcript.remote)

    def of_product(self, name: str) -> Rule | None:
        return self._products.get(name.lower())

    def _decide(self, directory: str, remote: str | None) -> Rule | None:
        for rule, folder in self._folders.items():
            if folder.holds(directory, remote):
                return rule
        if not self._products:
            return None
        product = products.of_directory(self._connection, directory, remote, self._home)
        # A checkout inside it, or any subfolder once it is gone, counts as a product of its own.
        above = posixpath.dirname(directory.replace("\\", "/").rstrip("/"))
        is_top = is_shared_folder(above) or self._home.is_relative_to(above)
        return self.of_product(product.name) or (None if is_top else self.covering([above]))

    def _product(self, name: str) -> str:
        known = products.find(self._connection, name)
        return (known[1] if known else name).lower()


def leave_out(
    connection: Connection, settings: Settings, file: SourceFile, spare: Transcript | None = None
) -> bool:
    """If the file's session is excluded, notes the file as read and returns true.

    Call it in the transaction that would store the file. It uses up `spare`, a reader of the file.
    """
    rules = Rules(connection, settings)
    if not rules.all:
        return False
    transcript = spare or file.open()
    source_id = sources.claim(connection, settings.host, str(file.path), file.origin)
    rule = (
        exclusions.covering(connection, transcript.session_key)
        or _of_parent(connection, rules, transcript)
        or _search(rules, file, transcript, sources.last_read(connection, source_id))
    )
    if rule:
        exclusions.cover(connection, rule, [transcript.session_key])
        sources.record_read(connection, source_id, None, file.stamp, Tally())
    return rule is not None


def _of_parent(connection: Connection, rules: Rules, transcript: Transcript) -> Rule | None:
    """A subagent's file can be read before its session's own, and can work in another folder."""
    parent = transcript.parent_file()
    if parent and not exclusions.is_placed(connection, transcript.session_key):
        with suppress(OSError, Refusal):
            return rules.covering(read_opening(type(transcript)(parent)).directories)
    return None


def _search(rules: Rules, file: SourceFile, transcript: Transcript, last: LastRead) -> Rule | None:
    """Reads what is new in the file, as far as the first directory that is excluded."""
    if file.is_plain:
        transcript.end = file.size
        if last.checkpoint and last.session_id:
            checksum = checksums(file.path, [last.size])[last.size]
            if last.holds(last.session_id, checksum):
                Checkpoints(transcript, last.checkpoint)
    checked = 0
    for _ in transcript.events():
        if len(transcript.directories) > checked:
            checked = len(transcript.directories)
            if rule := rules.covering_what_was_read(transcript):
                return rule
    return rules.covering_what_was_read(transcript)


def covering_live(
    connection: Connection, settings: Settings, key: str, read: Transcript | None = None
) -> Rule | None:
    """Finds a rule for a session that may not be indexed, by its opening and what was `read`."""
    rules = Rules(connection, settings)
    if not rules.all:
        return None
    rule = exclusions.covering(connection, key)
    if not rule and read:
        rule = rules.covering_what_was_read(read)
    if not rule and (file := files_named(settings, key).get(key)):
        with suppress(OSError, Refusal):
            opening = read_opening(file.open())
            return rules.covering(opening.directories, opening.remote)
    return rule


def refuse_excluded(
    connection: Connection, settings: Settings, key: str, read: Transcript | None = None
) -> None:
    if rule := covering_live(connection, settings, key, read):
        raise Refusal(exclusions.why_left_out(key, rule))
