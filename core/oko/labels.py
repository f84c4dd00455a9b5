"""The fixed words that questions answer with and registers store."""

from typing import Literal, get_args

Kind = Literal["task", "steering", "correction", "acknowledgement", "question", "remark"]
Frustration = Literal["frustrated", "calm"]
ReflectionLabel = Literal["aligned", "correction", "refusal", "frustration", "divergence"]

KINDS: tuple[str, ...] = get_args(Kind)

Basis = Literal["contradicted", "interrupted", "waiting", "unlanded", "unproven"]
"""Why a task is not done."""
FaultForm = Literal[
    "false_report",
    "ignored_instruction",
    "overstep",
    "broken_work",
    "skipped_work",
    "unchecked_assumption",
    "misread_intent",
]
Severity = Literal["minor", "real", "serious"]

BASES: tuple[str, ...] = get_args(Basis)
FORMS: tuple[str, ...] = get_args(FaultForm)
SEVERITIES: tuple[str, ...] = get_args(Severity)

TASK_STATES = ("ready", "claimed", "done", "not_done", "dropped")
OPEN_TASK_STATES = ("ready", "claimed", "not_done")
# The halves of `not_done`: something speaks against the task, or only nothing for it.
UNFINISHED, UNPROVEN = "unfinished", "unproven"

PRIORITIES = ("low", "normal", "high")
OPEN_DEFECT_STATES = ("open", "repaired")

QUEUES = ("intake", "judge", "linkage", "settlement")

SEARCHED_KINDS = ("message", "answer", "task", "defect", "preference", "rule")

SMALL_LOCAL_ORIGINS = ["embedded"]
"""What a judgment holds as its service, if a small local model gave it."""
DISMISSALS_HEADING = "The operator dismissed these earlier findings in this repository."
"""Marks a stored call that quotes the findings of other sessions."""
