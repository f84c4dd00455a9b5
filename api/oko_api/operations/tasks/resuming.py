"""`oko resume`: what it takes to get an agent back on a task or a defect."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oko.labels import OPEN_TASK_STATES
from oko.refusals import Refusal
from oko.resuming import current_branch, recorded_branch, resume_command
from oko.settings import Settings
from oko_api import wording
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Id, operation
from oko_api.operations.naming import defect_named, task_named
from oko_api.operations.tasks.prompts import defect_prompt, task_prompt
from oko_store.database import Connection
from oko_store.judging.judgments import Evidence
from oko_store.scope import RECORD_RUNTIME, Scope
from oko_store.sessions import branches, exclusions, sessions


@dataclass(frozen=True)
class Resumption:
    task: str | None
    defect: str | None
    """One of the two is null."""
    session_key: str
    agent: str
    folder: str | None
    branch: str | None
    """The one that the transcript names."""
    branch_as_of: str | None
    """When the session was on that branch, in words."""
    current_branch: str | None
    """The one that the folder is on now."""
    command: str | None
    """A line for a POSIX shell. Null for an agent whose command Oko does not know."""
    prompt: str
    cautions: list[str]

    @property
    def branch_words(self) -> str:
        if self.branch:
            return f"{self.branch} ({self.branch_as_of})"
        now = f"; the folder is on {self.current_branch}" if self.current_branch else ""
        return f"not recorded{now}"


@dataclass(frozen=True)
class _Owed:
    session_key: str
    evidence: list[Evidence]
    prompt: str
    task: str | None = None
    defect: str | None = None
    waits: bool = False


@operation("resume")
def resume(settings: Settings, id: Id) -> Resumption:
    """The folder, branch, command and prompt that get an agent back on a task or a defect."""
    with registers(settings) as connection:
        owed = (_owed_for_defect if id.startswith("defect-") else _owed_for_task)(connection, id)
        [session] = sessions.newest_first(connection, Scope(owed.session_key), 1)
        own = (cited for cited in owed.evidence if cited.session_key == session.session_key)
        last = max(own, key=lambda cited: cited.event_id, default=None)
        branch, as_of = _branch_at(connection, session.runtime, last) if last else (None, None)
    folder, agent = session.directory, wording.agent_name(session.runtime)
    present = folder if folder and _is_there(folder) else None
    path = last and str(last.source["path"])
    now = current_branch(Path(present)) if present else None
    command = resume_command(session.runtime, session.session_id, present)
    cautions = {
        "The folder is not on this machine, so go to a checkout first.": folder and not present,
        f"The folder is now on {now}, not on {branch}.": branch and now not in (None, branch),
        f"Oko knows no command that reopens this session. Open it in {agent}, or start a new "
        "one, and paste the prompt.": not command,
        "The transcript is no longer where Oko read it. If the session does not open, paste the "
        "prompt into a new one.": command and path and not _is_there(path),
        "The agent is waiting for your answer: add it to the prompt.": owed.waits,
    }
    return Resumption(
        task=owed.task,
        defect=owed.defect,
        session_key=session.session_key,
        agent=agent,
        folder=folder,
        branch=branch,
        branch_as_of=as_of,
        current_branch=now,
        command=command,
        prompt=owed.prompt,
        cautions=[caution for caution, applies in cautions.items() if applies],
    )


def _owed_for_task(connection: Connection, name: str) -> _Owed:
    task = task_named(connection, name)
    task = task_named(connection, task.part_of) if task.part_of else task
    if not (task.message_id and task.session_key):
        raise Refusal(f"no session asked for {task.id}; `oko tasks show {task.id}` says more")
    if task.state not in OPEN_TASK_STATES:
        raise Refusal(
            f"{task.id} is {task.state}, so nothing is owed; "
            f"`oko tasks mark {task.id} not-done --missing WORDS` says otherwise"
        )
    _require_included(connection, task.session_key)
    prompt, waits = task_prompt(connection, task), task.basis == "waiting"
    return _Owed(task.session_key, task.evidence, prompt, task=task.id, waits=waits)


def _owed_for_defect(connection: Connection, name: str) -> _Owed:
    defect = defect_named(connection, name)
    more = f"`oko defects show {defect.id}` says more"
    if defect.session_key.startswith(f"{RECORD_RUNTIME}:"):
        raise Refusal(f"no session shows {defect.id}; {more}")
    if defect.state != "open" or defect.mended:
        state = "mended" if defect.state == "open" else defect.state
        raise Refusal(f"{defect.id} is {state}, so nothing is owed; {more}")
    for session_key in dict.fromkeys(cited.session_key for cited in defect.evidence):
        _require_included(connection, session_key)
    return _Owed(defect.session_key, defect.evidence, defect_prompt(defect), defect=defect.id)


def _require_included(connection: Connection, session_key: str) -> None:
    if rule := exclusions.covering(connection, session_key):
        raise Refusal(exclusions.why_left_out(session_key, rule))


def _branch_at(
    connection: Connection, runtime: str, cited: Evidence
) -> tuple[str | None, str | None]:
    """Returns the last branch that the transcript names up to the quote, and when it does."""
    noted = recorded_branch(runtime, Path(str(cited.source["path"])), int(cited.source["line"]))
    if noted and runtime == "claude":
        return noted, "during this task"
    if committed := branches.last_committed_on(connection, cited.event_id):
        return committed, "at its last commit"
    return noted, noted and "when the session began"


def _is_there(path: str) -> bool:
    with suppress(OSError):
        return Path(path).exists()
    return False
