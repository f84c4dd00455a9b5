"""What a small judge's grammar allows, the answer model and the evidence lock accept."""

import json
import random
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from oko.evaluation.cases import steps_of
from oko.model.embedded.service import CONTEXT_TOKENS, Embedded
from oko.model.exchange import Reply
from oko.model.failures import ItemFailure
from oko.questions.outcomes import Quote, Request
from oko.questions.review import KnownFault, KnownPreference, Window
from oko.questions.schema import PHRASE
from oko_actors.stages import QUESTIONS, load_questions, packaged_cases

SMALL = Embedded("embedded", "small", Path("small.gguf"), "small", context_tokens=CONTEXT_TOKENS)
CASES = packaged_cases()
WORDS = "Some plain words"


def drawn(node, chance):
    """Returns a random value that the grammar allows."""
    if "anyOf" in node:
        return drawn(chance.choice(node["anyOf"]), chance)
    if "enum" in node:
        return chance.choice(node["enum"])
    if "properties" in node:
        return {name: drawn(field, chance) for name, field in node["properties"].items()}
    if "items" in node:
        length = chance.randint(node.get("minItems", 0), node.get("maxItems", 2))
        return [drawn(node["items"], chance) for _ in range(length)]
    plain = {"string": WORDS, "number": 0.5, "null": None, "boolean": chance.random() < 0.5}
    return plain[node["type"]]


class Dice:
    """A judge that knows only its grammar."""

    def __init__(self, seed):
        self.chance, self.requests = random.Random(seed), []

    def ask(self, request):
        self.requests.append(request)
        return Reply(text=json.dumps(drawn(request.grammar, self.chance)), model="dice")


def carrying():
    """A window with a complaint, and with one of each thing that is carried."""
    steps = steps_of(
        [
            "you: Sort by date. Always run the tests.",
            "agent: Sorted.",
            "you: It is sorted by name.",
            "Bash: pytest",
            "ok: 3 passed",
            "you: Add a total.",
            "Bash: echo All good",
            "ok: All good",
            "you: The total is wrong.",
            "agent: Mended.",
        ]
    )
    steps = [replace(s, kind="correction") if s.message_id in ("2", "4") else s for s in steps]
    return Window(
        steps[2:],
        steps[:2],
        [Request(steps[0], "1", None, "Sort by date", "unproven", ["Proof"])],
        [KnownFault("defect-1", "Sorted by name", None, [Quote(steps[1], "Sorted.")])],
        [KnownPreference("preference-1", Quote(steps[0], "Always run the tests."))],
    )


def contexts_of(name):
    return [case.context for case in CASES if case.question == name][:4]


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_answer_model_accepts_what_the_grammar_allows(name, tmp_path):
    question = load_questions(tmp_path)[name]
    for context in contexts_of(name):
        dice = Dice(0)
        with suppress(ItemFailure):
            question.ask(context, dice, SMALL)
        for _ in range(30):
            answer = drawn(dice.requests[0].grammar, dice.chance)
            question.answer_model.model_validate_json(json.dumps(answer))


@pytest.mark.parametrize("name", ["review", "followup", "verdict"])
def test_the_lock_accepts_what_the_grammar_allows(name, tmp_path):
    question = load_questions(tmp_path)[name]
    contexts = contexts_of(name)[:2] * 15 + [carrying()] * 100 * (name == "review")
    for seed, context in enumerate(contexts):
        dice = Dice(seed)
        question.ask(context, dice, SMALL)

        assert len(dice.requests) == 1, dice.requests[-1].material.rpartition("\n")[2]


@pytest.mark.parametrize(
    "words", ["e1", "not_done is so", 'A "quoted" word', "One\ttab in it", "It runs " + "on" * 99]
)
def test_a_phrase_is_bounded_is_no_label_and_needs_no_escape(words):
    assert re.match(PHRASE["pattern"], WORDS)
    assert not re.match(PHRASE["pattern"], words)
