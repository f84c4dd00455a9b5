"""The fixed words that questions answer with and registers store."""

from typing import Literal, get_args

Kind = Literal["task", "steering", "correction", "acknowledgement", "question", "remark"]
Frustration = Literal["frustrated", "calm"]
ReflectionLabel = Literal["aligned", "correction", "refusal", "frustration", "divergence"]

KINDS: tuple[str, ...] = get_args(Kind)

VerdictLabel = Literal["done", "not_done"]
Basis = Literal["contradicted", "interrupted", "unproven"]

TASK_STATES = ("ready", "claimed", "done", "not_done", "dropped")
OPEN_TASK_STATES = ("ready", "claimed", "not_done")
# The halves of `not_done`: something speaks against the task, or only nothing for it.
UNFINISHED, UNPROVEN = "unfinished", "unproven"

PRIORITIES = ("low", "normal", "high")
OPEN_DEFECT_STATES = ("open", "repaired")

QUEUES = ("intake", "judge", "linkage", "settlement")
