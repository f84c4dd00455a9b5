"""A short subject for each question."""

from oko_actors.stages import QUESTIONS, packaged_cases

STEPS = ["you: Sort by date", "agent: Sorted by name.", "you: Wrong order"]
SESSION = "you 1: Sort by date\nagent: Sorted by name.\nyou 2: Wrong order"
OWED = {"steps": STEPS, "title": "Sort by date", "state": "contradicted"}
# A whole session would not fit a small window.
SHORT_CASES = {
    "review": {"session": SESSION},
    "verdict": {"session": SESSION, "number": "1"},
    "followup": {"owed": OWED, "later": [OWED]},
}
CONTEXTS = {case.question: case.context for case in reversed(packaged_cases())} | {
    question: QUESTIONS[question].example(case) for question, case in SHORT_CASES.items()
}
LONG_MESSAGE = "That is wrong. " + "one more line of a log\n" * 3000
