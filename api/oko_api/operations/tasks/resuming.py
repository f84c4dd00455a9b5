"""`oko resume`: what it takes to get an agent back on a task."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oko.labels import OPEN_TASK_STATES, UNPROVEN
from oko.refusals import Refusal
from oko.resuming import current_branch, recorded_branch, resume_command
from oko.settings import Settings
from oko.text import one_line, printable
from oko_api import wording
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Id, operation
from oko_api.operations.naming import task_named
from oko_store.database import Connection
from oko_store.judging.judgments import Evidence
from oko_store.scope import Scope
from oko_store.sessions import branches, exclusions, sessions
from oko_store.tasks.task_lists import Task

_STANDING = {
    "waiting": "It was left waiting for my answer.",
    "interrupted": "It was interrupted.",
    "unlanded": "The work never landed.",
    UNPROVEN: "It is probably done, but nothing shows that.",
    None: "It may not be finished.",
}


@dataclass(frozen=True)
class Resumption:
    task: str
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


@operation("resume")
def resume(settings: Settings, id: Id) -> Resumption:
    """The folder, the branch, the command and the prompt that get an agent back on a task."""
    with registers(settings) as connection:
        task = task_named(connection, id)
        task = task_named(connection, task.part_of) if task.part_of else task
        if not (task.message_id and task.session_key):
            raise Refusal(f"no session asked for {task.id}; `oko tasks show {task.id}` says more")
        if task.state not in OPEN_TASK_STATES:
            raise Refusal(
                f"{task.id} is {task.state}, so nothing is owed; "
                f"`oko tasks mark {task.id} not-done --missing WORDS` says otherwise"
            )
        if rule := exclusions.covering(connection, task.session_key):
            raise Refusal(exclusions.why_left_out(task.session_key, rule))
        [session] = sessions.newest_first(connection, Scope(task.session_key), 1)
        own = (cited for cited in task.evidence if cited.session_key == session.session_key)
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
        "The agent is waiting for your answer: add it to the prompt.": task.basis == "waiting",
    }
    return Resumption(
        task=task.id,
        session_key=session.session_key,
        agent=agent,
        folder=folder,
        branch=branch,
        branch_as_of=as_of,
        current_branch=now,
        command=command,
        prompt=_prompt(task),
        cautions=[caution for caution, applies in cautions.items() if applies],
    )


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


def _prompt(task: Task) -> str:
    """Says what is owed, in words that also serve a new session."""
    title, reason = wording.judges_title(task), wording.task_reason(task)
    missing = wording.task_missing(task)
    is_judged = task.marked or task.basis not in _STANDING
    standing = "It is not done." if is_judged else _STANDING[task.basis]
    lines = [
        f"Go back to this task: {one_line(title, 200)}" if title else "Go back to this task.",
        f'I asked: "{one_line(wording.asking_words(task), 1000)}"',
        f"{standing} {one_line(reason or '', 600)}".strip(),
        *(["Still owed:"] if missing else []),
        *(f"- {one_line(item, 400)}" for item in missing),
        "Check how it stands now, finish what is left, and show me the result that proves it.",
    ]
    return printable("\n".join(lines))
