"""The keys of triage and the words for them, which the terminal and the evidence view share."""

from collections.abc import Sequence
from dataclasses import dataclass

from oko.labels import UNPROVEN
from oko.text import counted


@dataclass(frozen=True)
class Key:
    key: str
    action: str
    label: str


KEEP = Key("y", "keep", "Keep")
DONE = Key("d", "done", "Mark done")
NOT_DONE = Key("n", "not_done", "Mark not done")
MENDED = Key("d", "mended", "Mark mended")
DROP = Key("x", "dismiss", "Mark dropped")
DISMISS = Key("x", "dismiss", "Dismiss")


def keys_for(finding: str, state: str) -> list[Key]:
    """Returns the decisions that suit a finding. A task's `state` is its basis, if it has one."""
    kind = finding.partition("-")[0]
    if kind == "task" and not finding.startswith("task-shape-"):
        suits = {
            KEEP: True,
            DONE: state != "done",
            NOT_DONE: state in ("done", "dropped", "ready", UNPROVEN),
            DROP: state != "dropped",
        }
        return [key for key, is_suited in suits.items() if is_suited]
    if (kind, state) == ("defect", "open"):
        return [KEEP, MENDED, DISMISS]
    return [KEEP, DISMISS] if (kind, state) == ("preference", "standing") else []


def named(findings: Sequence[str]) -> str:
    """Names the one finding of a decision, or counts its several."""
    kind = findings[0].partition("-")[0]
    return findings[0] if len(findings) == 1 else counted(len(findings), kind)


def outcome(finding: str, action: str) -> str:
    dismissed = "marked dropped" if finding.startswith("task-") else "dismissed"
    words = {"keep": "kept", "dismiss": dismissed}
    return f"{finding} is {words.get(action, 'marked ' + action.replace('_', ' '))}"


def undone(findings: Sequence[str]) -> str:
    return (
        f"{named(findings)} {'is as it was' if len(findings) == 1 else 'are as they were'} before"
    )
