"""Precision, recall and the share refused. A refused answer finds nothing, so it costs recall."""

from dataclasses import dataclass

from oko.evaluation.cases import Case, kind_of


@dataclass(frozen=True)
class Outcome:
    case: Case
    given: frozenset[str]
    refusal: str | None = None


@dataclass(frozen=True)
class Score:
    expected: int
    given: int
    right: int
    precision: float | None
    """None if nothing was given, as recall is if nothing was expected."""
    recall: float | None


@dataclass(frozen=True)
class Miss:
    case: str
    expected: list[str]
    given: list[str]
    refusal: str | None


@dataclass(frozen=True)
class QuestionScore(Score):
    """A question's score over all of its labels, and for each kind of them."""

    cases: int
    refused: int
    refused_share: float
    labels: dict[str, Score]
    misses: list[Miss]


def scores_of(outcomes: list[Outcome]) -> dict[str, QuestionScore]:
    questions = dict.fromkeys(outcome.case.question for outcome in outcomes)
    return {q: _of_question([o for o in outcomes if o.case.question == q]) for q in questions}


def _of_question(outcomes: list[Outcome]) -> QuestionScore:
    labels = {label for outcome in outcomes for label in outcome.case.expected | outcome.given}
    refused = sum(outcome.refusal is not None for outcome in outcomes)
    return QuestionScore(
        **vars(_score(outcomes, labels)),
        cases=len(outcomes),
        refused=refused,
        refused_share=round(refused / len(outcomes), 3),
        labels={
            kind: _score(outcomes, {label for label in labels if kind_of(label) == kind})
            for kind in sorted(set(map(kind_of, labels)))
        },
        misses=[
            Miss(o.case.id, sorted(o.case.expected), sorted(o.given), o.refusal)
            for o in outcomes
            if o.refusal or o.given != o.case.expected
        ],
    )


def _score(outcomes: list[Outcome], labels: set[str]) -> Score:
    expected = sum(len(labels & outcome.case.expected) for outcome in outcomes)
    given = sum(len(labels & outcome.given) for outcome in outcomes)
    right = sum(len(labels & outcome.given & outcome.case.expected) for outcome in outcomes)
    return Score(expected, given, right, _share(right, given), _share(right, expected))


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 3) if whole else None
