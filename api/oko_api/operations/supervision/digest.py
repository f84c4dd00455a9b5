"""`oko sessions digest` and `oko sessions read`: what a session did, and an account of it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from oko.digest import Activity, Commit, Digester, Edited, Place
from oko.executors import SUPERVISOR, Role
from oko.git import Checkout
from oko.lake.discovery import Opened, no_transcript, opened_named
from oko.lake.tail import Tail, unreadable
from oko.masking import mask
from oko.products import session_directory
from oko.refusals import NotFound, Refusal
from oko.sends import attributed
from oko.settings import Settings
from oko.supervision import Supervision
from oko.text import counted
from oko.times import rfc3339
from oko_actors.registers.exclusions import refuse_excluded
from oko_api.operations.connection import registers, session_among
from oko_api.operations.declaration import Id, Local, Time, operation
from oko_api.operations.supervision.harness import Gap, gaps_of
from oko_store.database import Connection
from oko_store.supervision import oversight, roles, sends
from oko_store.supervision.oversight import Interruption, Reading
from oko_store.supervision.sends import Post

EVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Placement:
    role: str | None
    supervisor: str | None
    since: datetime | None
    why: str


@dataclass(frozen=True)
class ChangedFile:
    place: Place
    revision: str | None
    """None for an edit in the transcript that no readable commit holds."""
    path: str


@dataclass(frozen=True)
class RoleDivergence:
    recorded: list[str]
    """The chain above it, nearest first."""
    wrote_to_it: list[str]
    """Supervisors outside that chain."""


@dataclass(frozen=True)
class KeptReading(Reading):
    stale: str | None


@dataclass(kw_only=True)
class Digest(Activity):
    placement: Placement
    session: str
    transcript: Path
    since: datetime
    first_at: datetime | None = field(metadata={"alias": "from"})
    until: datetime | None
    records: int
    files: list[ChangedFile]
    harness_gaps: list[Gap]
    harness_unread: str | None
    unread: list[str]
    posts: list[Post]
    role_divergence: RoleDivergence
    reading: KeptReading | None
    interruptions: list[Interruption]


@operation("digest")
def digest(settings: Settings, id: Id, since: Time, socket: Local[str | None] = None) -> Digest:
    """What a session did since a moment, read from its own transcript."""
    with registers(settings) as connection:
        key, opened = _located(connection, settings, id)
        tail, activity, digester = _activity(connection, settings, key, opened, since)
        times = sorted(mark.at for mark in tail.marks.values() if mark.at and mark.at >= since)
        until, tree = times[-1] if times else None, roles.at(connection)
        files, unread = _changed_files(settings, activity.commits, tail)
        files += _only_edited([*digester.edited.values()], files, tail)
        if digester.untimed:
            steps = counted(digester.untimed, "step")
            unread.append(f"the time of {steps}: none is recorded, so the last before it is used")
        if rejected := tail.transcript.tally.rejected:
            _, cause = tail.transcript.tally.rejections[0]
            unread.append(f"{counted(rejected, 'line')} near the end: {cause}")
        gaps, gaps_unread = gaps_of(connection, settings, tree.get(key), socket)
        posts = sends.posts(connection, key, since)
        return Digest(
            **vars(activity),
            placement=_placement(tree.get(key)),
            session=key,
            transcript=tail.transcript.path,
            since=since,
            first_at=times[0] if times else None,
            until=until,
            records=len(times),
            files=files,
            harness_gaps=gaps,
            harness_unread=gaps_unread,
            unread=unread,
            posts=posts,
            role_divergence=_divergence(tree, key, posts),
            reading=_last_reading(connection, key, tail),
            interruptions=oversight.interruptions(connection, key, since),
        )


def keep_reading(
    settings: Settings, name: str, since: datetime | None, text: str, places: list[str], by: str
) -> KeptReading:
    """Stores an account of a session. Without `since`, it may cite any place of the transcript."""
    with registers(settings) as connection:
        key, opened = _located(connection, settings, name)
        tail, activity, _ = _activity(connection, settings, key, opened, since or EVER)
        if unknown := [place for place in places if place not in activity.places]:
            raise Refusal(
                f"{unknown[0]} is no place of that digest; "
                "`oko sessions digest` lists them under places"
            )
        times = [mark.at for mark in tail.marks.values() if mark.at]
        reading = Reading(
            key,
            by,
            mask(text),
            [*dict.fromkeys(places)],
            since or min(times),
            max(times),
            datetime.now(UTC),
        )
        oversight.keep(connection, reading)
        return KeptReading(**vars(reading), stale=None)


def last_reading(settings: Settings, name: str) -> KeptReading:
    with registers(settings) as connection:
        key, opened = _located(connection, settings, name)
        tail, *_ = _activity(connection, settings, key, opened, datetime.now(UTC))
        if reading := _last_reading(connection, key, tail):
            return reading
        raise NotFound(f"{key} has no kept reading; give one with --text and --place")


def _located(connection: Connection, settings: Settings, name: str) -> tuple[str, Opened]:
    files = opened_named(settings, name)
    try:
        key = session_among(connection, name, files)
    except NotFound:
        key = name
    if key not in files:
        raise no_transcript(settings, name)
    return key, files[key]


def _activity(
    connection: Connection, settings: Settings, key: str, opened: Opened, since: datetime
) -> tuple[Tail, Activity, Digester]:
    file, transcript = opened
    try:
        tail = Tail(transcript or file.open(), since, with_copies=True)
    except (OSError, Refusal) as error:
        raise unreadable(file.path, error) from None
    digester = Digester(
        tail.marks,
        since,
        Supervision.load(settings.home).wait_pattern,
        lambda: session_directory(tail.transcript.directories),
    )
    # A send whose turn lies before the lead-in must not claim a later turn with the same words.
    sent = sends.awaited_in(connection, key, unless_seen_before=since)
    events = attributed(tail.events(), sent, None)
    activity = digester.digest(events)
    refuse_excluded(connection, settings, key, tail.transcript)
    return tail, activity, digester


def _changed_files(
    settings: Settings, commits: list[Commit], tail: Tail
) -> tuple[list[ChangedFile], list[str]]:
    files, unread = [], []
    own = session_directory(tail.transcript.directories) or ""
    for commit in commits:
        if commit.revision is None:
            continue
        named = commit.directory or ""
        directory = settings.user_home / named[2:] if named.startswith("~") else Path(own, named)
        try:
            if not directory.is_absolute():
                raise Refusal("neither its call nor the session names a directory")
            checkout = Checkout(directory)
            paths = checkout.files_of(checkout.commit(commit.revision))
            files += [ChangedFile(commit.place, commit.revision, path) for path in paths]
        except Refusal as refusal:
            unread.append(f"commit {commit.revision}: {refusal}")
    return files, unread


def _only_edited(
    edited: list[Edited], committed: list[ChangedFile], tail: Tail
) -> list[ChangedFile]:
    """Returns the edited files, less those that a listed commit changed afterwards."""
    own = session_directory(tail.transcript.directories)
    return [
        ChangedFile(edit.place, None, edit.path.removeprefix(f"{own}/"))
        for edit in sorted(edited, key=lambda edit: edit.place.at)
        if not any(
            edit.path.endswith(f"/{file.path}") and edit.place.at <= file.place.at
            for file in committed
        )
    ]


def _placement(role: Role | None) -> Placement:
    if role is None:
        return Placement(None, None, None, "`oko sessions role adopt` has not put it in the tree")
    under = f"under {role.supervisor}" if role.supervisor else "with no supervisor named"
    return Placement(
        role.role, role.supervisor, role.since, f"it was adopted as {role.role}, {under}"
    )


def _divergence(tree: dict[str, Role], key: str, posts: list[Post]) -> RoleDivergence:
    chain: list[str] = []
    while (role := tree.get(chain[-1] if chain else key)) and role.supervisor not in (None, *chain):
        chain.append(str(role.supervisor))
    supervisors = {r.supervisor for r in tree.values()} | {
        s for s, r in tree.items() if r.role == SUPERVISOR
    }
    writers = {post.sender for post in posts if post.session == key and post.sender}
    return RoleDivergence(chain, sorted(writers & supervisors - {*chain}))


def _last_reading(connection: Connection, key: str, tail: Tail) -> KeptReading | None:
    if (reading := oversight.last_reading(connection, key)) is None:
        return None
    last = max((mark.at for mark in tail.marks.values() if mark.at), default=None)
    stale = None
    if last is None or last < reading.until:
        stale = "the transcript no longer reaches the end of what was read"
    elif last > reading.until:
        stale = f"the session has written since {rfc3339(reading.until)}, up to {rfc3339(last)}"
    return KeptReading(**vars(reading), stale=stale)
