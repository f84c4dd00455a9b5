"""Every stage.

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
from oko_actors.pipelines import JUDGING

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
