"""The questions that are asked of every operator message."""

from typing import Any

from oko.questions.question import Question
from oko.questions.reading import Reading
from oko.questions.reflection import Reflection

QUESTIONS: dict[str, type[Question[Any, Any]]] = {
    question.name: question for question in (Reading, Reflection)
}
