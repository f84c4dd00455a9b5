"""The sessions that a pass could not read whole. They count towards no total."""

from dataclasses import dataclass

from oko.text import counted
from oko_actors.stages.derive import Derive
from oko_api.operations.fleet.starting import EndedPass
from oko_store.database import Connection
from oko_store.fleet import passes
from oko_store.sessions import sources


@dataclass(frozen=True)
class FailedSession:
    session_key: str | None
    """None for a file that has never been read."""
    path: str | None
    cause: str


def failed_sessions(connection: Connection, ended: EndedPass) -> list[FailedSession]:
    intake = ended.report_intake(connection)
    keys, named = sources.session_keys(connection, ended.work.host), ended.work.session_key
    causes = {unread.path: unread.cause for unread in intake.unread}
    for source in intake.set_aside:
        for first in source.rejections[:1]:  # any of them may have been an operator's message
            causes.setdefault(
                source.path,
                f"{counted(source.rejected, 'line')} of {source.path} cannot be read, first line "
                f"{first['line']}: {first['cause']}; mend the file, or `oko sessions forget` it",
            )
    underived = passes.ended_jobs(connection, ended.work.id, [Derive.name], "failed")
    return [
        *(FailedSession(keys.get(path, named), path, cause) for path, cause in causes.items()),
        *(FailedSession(job.subject, None, job.cause or "") for job in underived),
    ]


def refusal_of(failed: list[FailedSession]) -> str | None:
    for first in failed:
        name = f"{first.session_key}: " if first.session_key else ""
        return f"{counted(len(failed), 'session')} refused; {name}{first.cause}"
    return None


def runtime_of(session_key: str) -> str:
    return session_key.partition(":")[0]
