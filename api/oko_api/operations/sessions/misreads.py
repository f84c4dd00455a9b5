"""Warning of transcripts that Oko has read without error, and has probably misread."""

from collections.abc import Callable
from dataclasses import dataclass

from oko.text import counted
from oko_store.database import Connection
from oko_store.sessions import misreads
from oko_store.sessions.misreads import SuspectFile

_UPGRADE = "upgrade Oko, and report the agent's version if this stays"


@dataclass(frozen=True)
class ReadWarning:
    kind: str
    """`unknown_records` or `no_operator_message`."""
    files: list[SuspectFile]
    cause: str
    mend: str


def read_warnings(
    connection: Connection, host: str, is_wanted: Callable[[str], bool]
) -> list[ReadWarning]:
    """Gives at most one warning of each kind, over the files whose paths are wanted."""
    unknown = [file for file in misreads.mostly_unknown(connection, host) if is_wanted(file.path)]
    explained = {file.path for file in unknown}
    unasked = [
        file
        for file in misreads.without_operator(connection, host)
        if is_wanted(file.path) and file.path not in explained
    ]
    warnings = []
    if unknown:
        cause = (
            f"most records are of unknown types in {_named(unknown)}, "
            "probably because the agent has changed its format"
        )
        warnings.append(ReadWarning("unknown_records", unknown, cause, _UPGRADE))
    if unasked:
        cause = (
            f"an agent works with no message of yours in {_named(unasked)}, "
            "probably because the agent marks prompts in a way that Oko does not know"
        )
        mend = f"if `oko sessions show {unasked[0].session_key}` lacks what you typed, {_UPGRADE}"
        warnings.append(ReadWarning("no_operator_message", unasked, cause, mend))
    return warnings


def _named(files: list[SuspectFile]) -> str:
    others = f" and {counted(len(files) - 1, 'other file')}" if files[1:] else ""
    return files[0].path + others
