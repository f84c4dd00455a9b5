"""Every stage, and the order that each kind of pass runs them in.

A module here is one stage. It has the stage's name, and holds it as `STAGE`.
"""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from oko.evaluation.cases import Case, labelled_cases
from oko.questions.question import Question
from oko_actors.engine.stage import QuestionStage, Stage

# The review is shown the defects of reflection, which is asked only about what was read as a
# complaint.
_READING = ["reading", "derive"]
_REFLECTING = ["reflection", "observation", "instruction", "settlement", "review"]
_REPAIRS = ["survey", "oneoff"]
_VERIFYING = ["verdict", "followup"]
RECONCILING = ["shape", "presence", "reconcile"]
JUDGING = [*_READING, *_REFLECTING, *_VERIFYING, *_REPAIRS, *RECONCILING]

PIPELINES = {
    "run": ["intake", *JUDGING],
    "reflection scan": ["intake"],
    "reflection process": [*_READING, *_REFLECTING],
    "reflection run": ["intake", *_READING, *_REFLECTING],
    "tasks read": ["reading"],
    "tasks verify": ["intake", "derive", "settlement", "review", *_VERIFYING, *_REPAIRS],
    "tasks control": ["intake", *_READING, "settlement", "review", *_VERIFYING, *_REPAIRS],
    "index sync": ["intake", *_REPAIRS],
    "instructions settle": ["intake", "instruction", "settlement"],
    "shapes reconcile": ["settlement", *RECONCILING],
    "reflection signals pass": ["presence", "signals"],
    "lessons propose": ["lesson", "settlement"],
    "routines run dispatch": ["dispatch"],
    "routines run prune": ["prune"],
}
"""Each command's stages."""

ROUTINES = {
    "transcript-reflection": "reflection run",
    "task-control": "tasks control",
    "index-sync": "index sync",
    "instruction-settlement": "instructions settle",
    "shape-reconciliation": "shapes reconcile",
    "signals": "reflection signals pass",
    "dispatch": "routines run dispatch",
    "prune": "routines run prune",
}
"""The command whose pass each one starts."""

STAGES: dict[str, Stage] = {
    name: import_module(f"{__name__}.{name}").STAGE
    for name in dict.fromkeys([*JUDGING, *(module.name for module in iter_modules(__path__))])
}
QUESTIONS: dict[str, QuestionStage[Any]] = {
    name: stage for name, stage in STAGES.items() if isinstance(stage, QuestionStage)
}


def load_questions(home: Path) -> dict[str, Question[Any, Any]]:
    """Returns each question, worded as the operator has it."""
    return {name: stage.question.load(home) for name, stage in QUESTIONS.items()}


def packaged_cases(questions: Iterable[str] = QUESTIONS) -> list[Case]:
    return labelled_cases({name: QUESTIONS[name].example for name in questions})
