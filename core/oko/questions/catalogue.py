"""Every question, by name."""

from pathlib import Path
from typing import Any

from oko.questions.construct import Construct
from oko.questions.definitions import load_definition
from oko.questions.instruction import Instruction
from oko.questions.lesson import Lesson
from oko.questions.observation import Observation
from oko.questions.one_off import OneOff
from oko.questions.question import Question
from oko.questions.reading import Reading
from oko.questions.reflection import Reflection
from oko.questions.shape import Shape
from oko.questions.verdict import Verdict

QUESTIONS: dict[str, type[Question[Any, Any]]] = {
    question.name: question
    for question in (
        Reading,
        Reflection,
        Observation,
        OneOff,
        Verdict,
        Shape,
        Construct,
        Instruction,
        Lesson,
    )
}


def load_questions(home: Path) -> dict[str, Question[Any, Any]]:
    """Each with its prose, as the operator has it."""
    return {name: question(load_definition(name, home)) for name, question in QUESTIONS.items()}
