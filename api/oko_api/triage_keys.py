"""The keys of triage and the words for them, which the terminal and the evidence view share."""

from dataclasses import dataclass

from oko.labels import UNPROVEN


@dataclass(frozen=True)
class Key:
    key: str
    action: str
    label: str


KEEP = Key("y", "keep", "Keep")
DONE = Key("d", "done", "Mark done")
NOT_DONE = Key("n", "not_done", "Mark not done")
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
    is_open = (kind, state) in (("defect", "open"), ("preference", "standing"))
    return [KEEP, DISMISS] if is_open else []


def outcome(finding: str, action: str) -> str:
    dismissed = "marked dropped" if finding.startswith("task-") else "dismissed"
    words = {"keep": "kept", "done": "marked done", "not_done": "marked not done"}
    return f"{finding} is {words.get(action, dismissed)}"


def undone(finding: str) -> str:
    return f"{finding} is as it was before"
