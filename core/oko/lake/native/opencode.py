"""OpenCode, which keeps all of its sessions in one SQLite database, beside its credentials."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

from msgspec.structs import replace

from oko.events import Event, EventType, Sender
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import IMAGE, objects_in, output_text
from oko.lake.envelopes import Part, split_senders
from oko.lake.records import MalformedRecord, parse_record
from oko.lake.transcript import answer_event, call_event, result_event, user_events
from oko.lake.whole import DatabaseTranscript, Version
from oko.refusals import Refusal
from oko.settings import Settings
from oko.times import recorded_time

_TABLES = ("session", "message", "part")
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_TRANSACTION)
_BUSY_SECONDS = 5

# Parts are written only under the newest messages, and a message is written again when it ends.
_NEWEST_MESSAGES = 4
_WRITES = f"""
    SELECT session_id, count(*), total(time_updated), max(time_updated) FROM (
        SELECT id AS session_id, time_updated FROM session WHERE {{session}}
        UNION ALL SELECT session_id, time_updated FROM message WHERE {{message}}
        UNION ALL SELECT session_id, time_updated FROM part WHERE message_id IN (
            SELECT id FROM (
                SELECT id, row_number() OVER (
                    PARTITION BY session_id ORDER BY time_created DESC, id DESC) AS age
                FROM message WHERE {{message}})
            WHERE age <= {_NEWEST_MESSAGES}))
    GROUP BY session_id
"""
_BOOKKEEPING = {
    "agent",
    "compaction",
    "file",
    "patch",
    "reasoning",
    "retry",
    "snapshot",
    "step-finish",
    "step-start",
    "subtask",
}
_FEEDBACK = (
    "The user rejected permission to use this specific tool call with the following feedback:"
)
_QUOTED = re.compile(r'"((?:\\"|[^"])*+)"')


class OpenCodeTranscript(DatabaseTranscript):
    runtime = "opencode"
    patterns = ("opencode.db", "opencode-*.db")

    def __init__(self, path: Path) -> None:
        self._session: Record = {}
        super().__init__(path)
        self.is_subagent = bool(self._session.get("parent_id"))
        self._is_scripted = _cannot_ask(self._session.get("permission"))
        self._created = recorded_time(self._session.get("time_created"))
        self.worked_in(self._session.get("directory"))

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        folder = settings.folder("XDG_DATA_HOME", ".local/share") / "opencode"
        named = folder / (settings.environment.get("OPENCODE_DB") or cls.patterns[0])
        is_found = named.parent == folder and any(fnmatch(named.name, p) for p in cls.patterns)
        return [folder] if is_found or named.name == ":memory:" else [folder, named]

    @classmethod
    def versions(cls, database: Path, only: str | None = None) -> dict[str, Version]:
        session, message = ("id = :id", "session_id = :id") if only else ("1", "1")
        with snapshot(database) as tables:
            query = f"SELECT id, time_created FROM session WHERE {session}"
            created = {row[0]: _number(row[1]) for row in tables.execute(query, {"id": only})}
            writes = tables.execute(_WRITES.format(session=session, message=message), {"id": only})
            return {
                # Rows are rewritten in place, so only the session's age grows with every write.
                own: Version(
                    max(0, _number(last) - created[own]),
                    f"{rows}:{total:.0f}",
                    at.timestamp() if (at := recorded_time(last)) else 0,
                )
                for own, rows, total, last in writes
                if isinstance(own, str) and own in created
            }

    def identify(self) -> str:
        """A subagent's session joins the one that started it, however deep it is."""
        chain = [self.path.name]
        with snapshot(self.path.parent) as tables:
            while row := tables.execute(
                "SELECT * FROM session WHERE id = ?", chain[-1:]
            ).fetchone():
                fields = dict(row)
                self._session = self._session or fields
                if (parent := name_of(fields.get("parent_id"))) is None or parent in chain:
                    break
                chain.append(parent)
        return chain[-1]

    def records(self) -> Iterator[tuple[int, Record]]:
        """Each message with its parts, by its place in the session."""
        with snapshot(self.path.parent) as tables:
            parts: dict[str, list[int]] = {}
            query = "SELECT message_id, rowid FROM part WHERE session_id = ? ORDER BY id"
            for message_id, row in tables.execute(query, [self.path.name]):
                parts.setdefault(message_id, []).append(row)
            query = "SELECT id, rowid FROM message WHERE session_id = ? ORDER BY time_created, id"
            messages = tables.execute(query, [self.path.name]).fetchall()
            for place, (message_id, row) in enumerate(messages, 1):
                if message := self._row(tables, "message", row, place):
                    own = (self._row(tables, "part", n, place) for n in parts.get(message_id, ()))
                    directory = self._session.get("directory")
                    yield place, message | {"cwd": directory, "parts": [*filter(None, own)]}

    def _row(self, tables: sqlite3.Connection, table: str, row: int, place: int) -> Record:
        query = f"SELECT id, time_created, CAST(data AS BLOB) FROM {table} WHERE rowid = ?"
        own_id, created, data = tables.execute(query, [row]).fetchone()
        try:
            return parse_record(data or b"") | {"id": own_id, "timestamp": created}
        except MalformedRecord as error:
            self.tally.reject(place, str(error).replace("the line", f"a row of `{table}`"))
            return {}

    def read(self, line: int, record: Record) -> Iterator[Event]:
        at = recorded_time(fields_of(record.get("time")).get("created") or record["timestamp"])
        base = Event(
            line=line,
            at=at,
            record_id=name_of(record["id"]),
            sidechain=self.is_subagent,
            replay_key=self.replay_key(at),
            # A fork's messages get new ids, and keep their times.
            copied=at < self._created if at and self._created else None,
        )
        for part in record["parts"]:
            if text_of(part.get("type")) not in {"text", "tool", *_BOOKKEEPING}:
                self.tally.unknown(part.get("type"))
        if record.get("role") == "user":
            prompt = replace(base, scripted=self._is_scripted)
            yield from user_events(prompt, self._by_sender(record["parts"]))
        elif record.get("role") == "assistant":
            yield from self._reply(base, record)
        else:
            self.tally.unknown(record.get("role"))

    def _by_sender(self, parts: list[Record]) -> list[Part]:
        others: list[Part] = []
        texts = []
        for part in parts:
            if text_of(part.get("mime")).startswith("image/"):
                texts.append(IMAGE)
            elif part.get("type") != "text" or not (text := text_of(part.get("text")).strip()):
                continue
            elif part.get("synthetic") or part.get("ignored"):
                others.append((Sender.HARNESS, text))
            elif self._is_scripted and (quoted := _QUOTED.fullmatch(text)):
                texts.append(quoted[1].replace('\\"', '"'))  # as `opencode run` quoted it
            else:
                texts.append(text)
        if self.is_subagent:
            return [*others, (Sender.AGENT, "\n".join(texts))] if texts else others
        return [*others, *split_senders(texts)]

    def _reply(self, base: Event, record: Record) -> Iterator[Event]:
        model, error = name_of(record.get("modelID")), fields_of(record.get("error"))
        ended = recorded_time(fields_of(record.get("time")).get("completed"))
        for part in record["parts"]:
            # The times inside a part are overwritten as it runs; its row's is not.
            at = base.at if base.copied else recorded_time(part["timestamp"]) or base.at
            own, times = replace(base, at=at, record_id=name_of(part["id"])), part.get("time")
            if part.get("type") == "tool":
                yield from _call(own, part, model)
            elif part.get("type") != "text":
                continue
            elif times and not (fields_of(times).get("end") or ended or error):
                self.tally.pending += 1
            elif record.get("summary") is True or part.get("synthetic"):
                yield replace(own, text=text_of(part.get("text")))
            else:
                yield from answer_event(own, part.get("text"), model)
        if error:
            text = text_of(fields_of(error.get("data")).get("message") or error.get("name"))
            notice = replace(base, at=ended or base.at, text=text)
            if error.get("name") == "MessageAbortedError":
                yield replace(notice, sender=Sender.GESTURE)
            else:
                yield replace(notice, type=EventType.ASSISTANT)


def _call(base: Event, part: Record, model: str | None) -> Iterator[Event]:
    state, call_id = fields_of(part.get("state")), part.get("callID")
    if state.get("status") == "pending":  # its input is still arriving
        return
    yield call_event(base, part.get("tool"), call_id, state.get("input"), model)
    if state.get("status") not in ("completed", "error"):
        return
    ended = replace(base, at=recorded_time(fields_of(state.get("time")).get("end")) or base.at)
    facts, failed = fields_of(state.get("metadata")), state["status"] == "error"
    text = output_text(state.get("error" if failed else "output"))
    # A command that was killed has a null exit code.
    yield result_event(ended, call_id, text, failed or facts.get("exit", 0) != 0)
    words = ""
    if failed and text.removeprefix("Error: ").startswith(_FEEDBACK):
        words = text.partition(_FEEDBACK)[2]
    elif part.get("tool") == "question" and isinstance(answers := facts.get("answers"), list):
        chosen = (", ".join(map(text_of, each)) for each in answers if isinstance(each, list))
        words = "\n".join(filter(None, chosen))
    if words.strip():
        yield replace(ended, sender=Sender.OPERATOR, text=words.strip())


def _cannot_ask(permission: object) -> bool:
    """Whether the session may put no question to a person, as under `opencode run`."""
    with suppress(MalformedRecord):
        rules = parse_record(b'{"rules": %s}' % text_of(permission).encode())["rules"]
        return any(
            (rule.get("permission"), rule.get("action")) == ("question", "deny")
            for rule in objects_in(rules)
        )
    return False


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0


@contextmanager
def snapshot(database: Path) -> Iterator[sqlite3.Connection]:
    """A view of the database at one moment, in which only the sessions' tables can be read."""
    database = database.resolve()
    before = database.stat()
    # Even a read-only connection would leave a log and its index beside a closed database.
    is_closed = not Path(f"{database}-wal").exists()
    address = f"{database.as_uri()}?mode=ro{'&immutable=1' if is_closed else ''}"
    try:
        with closing(sqlite3.connect(address, _BUSY_SECONDS, uri=True)) as tables:
            tables.row_factory = sqlite3.Row
            tables.text_factory = lambda data: data.decode(errors="replace")
            tables.set_authorizer(_authorize)
            tables.execute("BEGIN")
            yield tables
    except sqlite3.Error as error:
        raise Refusal(f"it is not an OpenCode database that Oko can read ({error})") from None
    if is_closed and database.stat().st_mtime_ns != before.st_mtime_ns:
        raise Refusal("OpenCode opened and changed it during the read; run again")


def _authorize(action: int, table: str | None, *_: str | None) -> int:
    is_allowed = table in _TABLES if action == sqlite3.SQLITE_READ else action in _HARMLESS
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY
