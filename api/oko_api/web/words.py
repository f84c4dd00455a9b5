"""What pages call the states, stages, queues and routines that the store names otherwise."""

import re

from oko_api import wording

_NOT_JUDGED = "not judged yet"
_STATES = wording.BASIS_WORDS | {
    "pending": _NOT_JUDGED,
    "ready": _NOT_JUDGED,
    "unproven": "probably done",
    "aligned": "no complaint",
    "divergence": "off course",
    "single": "seen once",
    "shaped": "grouped",
    "carried": "belongs to it",
}
_WORK = {
    "intake": "Indexing",
    "reading": "Reading your messages",
    "reflection": "Checking your corrections",
    "review": "Reviewing sessions",
    "followup": "Following up",
    "derive": "Finding tasks",
    "verdict": "Verifying tasks",
    "observation": "Assessing observations",
    "shape": "Finding repeated mistakes",
    "reconcile": "Tracking repeated mistakes",
    "survey": "Listing calls",
    "oneoff": "Finding one-off repairs",
    "lesson": "Drafting lessons",
    "instruction": "Checking instructions",
    "construct": "Reading the repair",
    "presence": "Checking running agents",
    "dispatch": "Proposing messages to agents",
    "judge": "Judging",
    "linkage": "Linking messages and tasks",
    "settlement": "Recording findings",
    "prune": "Dropping old records",
    "signals": "Reading signals",
    "index-sync": "Indexing",
    "task-control": "Finding and verifying tasks",
    "transcript-reflection": "Finding defects",
    "shape-reconciliation": "Tracking repeated mistakes",
    "instruction-settlement": "Checking instructions",
}
_JUDGED_AS = re.compile(r"\w+: (\w+)")


def state(name: str) -> str:
    return _STATES.get(name, name.replace("_", " "))


def work(name: str) -> str:
    """Returns what a stage, a queue or a routine does."""
    return _WORK.get(name, name.capitalize())


def who(name: str) -> str:
    return "you" if name == "operator" else name


def judged_as(title: str) -> str:
    """Words a message's title, which is each question's name with its answer."""
    answers = dict.fromkeys(map(state, _JUDGED_AS.findall(title)))
    return f"Judged as: {', '.join(answers)}" if answers else title
