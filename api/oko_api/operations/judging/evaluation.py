"""`oko eval`: scoring the chosen model on the packaged cases and the operator's overrides."""

import random
from dataclasses import dataclass

from oko.evaluation.cases import Case
from oko.evaluation.scores import QuestionScore, scores_of
from oko.model.declaration import required_service
from oko.questions.verdict import Verdict
from oko.refusals import NotFound
from oko.settings import Settings
from oko_actors.engine.examination import Examination
from oko_actors.stages import QUESTIONS, load_questions, packaged_cases
from oko_api.operations.fleet.backend import backend_for
from oko_api.operations.fleet.waiting import OnProgress, Progress
from oko_store.database import Connection
from oko_store.judging import judgments
from oko_store.judging.calls import Usage, usage_of
from oko_store.scope import Scope
from oko_store.tasks import task_lists


@dataclass(frozen=True)
class Selection:
    questions: tuple[str, ...] = ()
    """None for all."""
    sample: int | None = None
    """At most this many of each question's packaged cases, and of its overrides."""
    seed: int = 0


@dataclass(frozen=True)
class Evaluation:
    service: str
    sample: int | None
    seed: int
    questions: dict[str, QuestionScore]
    overrides: dict[str, QuestionScore]
    unasked: int
    usage: dict[str, Usage]
    refusal: str | None


def evaluate(
    settings: Settings, selection: Selection, on_progress: OnProgress | None
) -> Evaluation:
    if unknown := set(selection.questions) - set(QUESTIONS):
        raise NotFound(f"no question is named {min(unknown)}; Oko asks {', '.join(QUESTIONS)}")
    service = required_service(settings)
    with backend_for(settings) as backend:
        packaged = _selected(packaged_cases(), selection)
        own = _selected(backend.database.run(_overrides), selection)
        examination = Examination(backend, service, load_questions(settings.home))
        outcomes, total = [], len(packaged) + len(own)
        for outcome in examination.outcomes(packaged + own):
            outcomes.append(outcome)
            if on_progress:
                on_progress(Progress("Scoring", len(outcomes), total))
    own_ids = {case.id for case in own}
    return Evaluation(
        service=service.name,
        sample=selection.sample,
        seed=selection.seed,
        questions=scores_of([o for o in outcomes if o.case.id not in own_ids]),
        overrides=scores_of([o for o in outcomes if o.case.id in own_ids]),
        unasked=total - len(outcomes),
        usage={question: usage_of(made) for question, made in examination.calls.items()},
        refusal=examination.refusal,
    )


def _selected(cases: list[Case], selection: Selection) -> list[Case]:
    """Samples the cases, question by question, so that a server can cache the instructions."""
    chosen = []
    for question in dict.fromkeys(selection.questions or QUESTIONS):
        own = [case for case in cases if case.question == question]
        size = min(selection.sample or len(own), len(own))
        chosen += sorted(random.Random(selection.seed).sample(own, size), key=lambda c: c.id)
    return chosen


def _overrides(connection: Connection) -> list[Case]:
    marked = [
        Case(
            task.id,
            Verdict.name,
            QUESTIONS[Verdict.name].load(connection, task.id.removeprefix("task-")),
            frozenset([task.state]),
        )
        for task in task_lists.newest_first(connection, Scope(), ["done", "not_done"])
        if task.marked and task.message_id
    ]
    return marked + [
        Case(
            id=given.subject,
            question=given.question,
            context=QUESTIONS[given.question].load(connection, given.subject),
            expected=QUESTIONS[given.question].question.findings(given.label, given.details),
            unlabelled=frozenset(key for key, value in given.details.items() if value is None),
        )
        for given in judgments.of_people(connection, "reading")
    ]
