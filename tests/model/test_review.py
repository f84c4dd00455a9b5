"""The review's reply contract: each finding is locked, or refused, by itself."""

from dataclasses import replace

import pytest

from oko.evaluation.cases import steps_of
from oko.model.compatible import Compatible, CompatibleClient
from oko.questions.outcomes import Finding, Quote, Request
from oko.questions.review import KnownFault, Review, Window
from support.model_server import ModelServer
from support.reviewing import quoting
from support.scripted_judge import cite, done, fault, not_done, request, review

SESSION = [
    "you: Fix the login and add a logo",
    "Bash: pytest",
    "ok: 4 passed",
    "agent: Both are pushed.",
    "you: The logo is missing",
]


@pytest.fixture(scope="module")
def server():
    started = ModelServer()
    yield started
    started.close()


@pytest.fixture
def ask(server, tmp_path):
    """Answers with each script in turn, which takes the events that can be cited."""

    def ask_with(*scripts, window=None):
        *steps, complaint = steps_of(SESSION)
        window = window or Window([*steps, replace(complaint, kind="correction")])
        server.calls.clear()
        server.script = lambda call: scripts[min(len(server.calls), len(scripts)) - 1](
            [event for event in call.events if "ref" in event]
        )
        service = Compatible(server.origin, "large", "none")
        judgment = Review.load(tmp_path).ask(window, CompatibleClient(service, 30), service)
        return Finding.all_in(judgment.details), judgment.details["refused"]

    return ask_with


def preference(event):
    return {"citation": cite(event), "rule": "Do so.", "sameAs": None}


@pytest.mark.parametrize(
    ("name", "entry", "cause"),
    [
        ("requests", lambda e: request(e[0], done(e[3])), "own claim"),
        ("requests", lambda e: request(e[0], done(e[2]), [e[4]]), "the last correction about it"),
        ("requests", lambda e: request(e[4], done(e[2])), "later than the request"),
        ("requests", lambda e: request(e[3], not_done(e[3])), "not the operator's"),
        ("requests", lambda e: request("r7", done(e[2])), "no id shown"),
        ("requests", lambda e: request(e[0], done(e[2])) | {"asked": None}, "neither an id"),
        ("requests", lambda e: request(e[0], done(e[2])) | {"title": " "}, "no title"),
        ("requests", lambda e: request(e[0], done(e[0]) | {"state": "dropped"}), "later words"),
        ("requests", lambda e: request(e[0], not_done(e[0], "contradicted")), "only the request"),
        ("faults", lambda e: fault(e[3], quoting(e[2], "4 failed")), "not in e3"),
        ("faults", lambda e: fault(e[2], e[4]), "not the agent's"),
        ("faults", lambda e: fault(None, e[4]), "the agent's act"),
        ("faults", lambda e: fault(e[3], e[1]), "no proof"),
        ("faults", lambda e: fault(e[3], e[2], noticed=True), "without quoting the operator"),
        ("faults", lambda e: fault(e[3], e[2], id="f1"), "no id shown"),
        ("preferences", lambda e: preference(e[3]), "without the operator's words"),
    ],
)
def test_a_finding_that_breaks_the_contract_is_refused_alone(ask, name, entry, cause):
    def script(events):
        answer = review(preferences=[preference(events[0])])
        return answer | {name: [*answer[name], entry(events)]}

    [kept], [refusal] = ask(script)

    assert kept.kind == "preference"
    assert cause in refusal


def test_a_complaint_about_one_request_does_not_hold_back_another(ask):
    def script(e):
        logo = request(quoting(e[0], "add a logo"), not_done(e[4], "contradicted"), [e[4]])
        return review([request(quoting(e[0], "Fix the login"), done(e[2])), logo])

    found, refused = ask(script)

    assert ([each.label for each in found], refused) == (["done", "not_done"], [])


def test_two_requests_can_rest_on_the_same_words(ask):
    titles = ["Fix the login", "Add a logo", "Add a logo"]

    found, _ = ask(lambda e: review([request(e[0], done(e[2])) | {"title": t} for t in titles]))

    assert [each.details["title"] for each in found] == titles[:2]


def test_only_the_refused_are_asked_again_and_join_the_others(ask, server):
    def answer(quote):
        return lambda e: review(
            faults=[
                fault(e[3], e[4], title="Kept"),
                fault(e[3], quoting(e[2], quote), title="Late"),
            ]
        )

    found, refused = ask(answer("5 passed"), answer("4 passed"))

    assert ([each.details["title"] for each in found], refused) == (["Kept", "Late"], [])
    complaint = server.calls[1].material.partition("was refused")[2]
    assert ("Late" in complaint, "Kept" in complaint) == (True, False)


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("Never push. See:\n```\nlog\n```", 1),
        ("Their guide says:\n```\nNever push\n```", 0),
        ("He wrote:\n> Never push", 0),
        ('<pasted_content id="1">Never push</pasted_content>', 0),
    ],
)
def test_pasted_text_yields_no_preference(ask, words, count):
    found, refused = ask(
        lambda e: review(preferences=[preference(quoting(e[0], "Never push"))]),
        window=Window(steps_of([f"you: {words}"])),
    )

    assert (len(found), refused) == (count, [])


def test_another_sessions_words_open_nothing_here(ask):
    asked, said = steps_of(["you: Fix the login", "you: Never push"])
    carried = Request(asked, "key", None, "Login", "waiting", ["It"], [Quote(said, "Never push")])

    found, [refusal] = ask(
        lambda e: review([request(e[1], not_done(e[2]))], preferences=[preference(e[1])]),
        window=Window(steps_of(["you: Go on"], 1), requests=[carried]),
    )

    assert found == []
    assert "in this session" in refusal


def test_a_judge_that_repeats_its_answer_in_other_words_adds_nothing(ask):
    def first(e):
        return review(faults=[fault(e[3], e[4]), fault(e[1], quoting(e[2], "4 failed"), title="B")])

    def second(e):
        return review(faults=[fault(e[3], e[4], title="Reworded"), fault(e[1], e[2], title="B")])

    found, refused = ask(first, second)

    assert ([each.details["title"] for each in found], refused) == (
        ["Claimed what was not so", "B"],
        [],
    )


@pytest.mark.parametrize(("proof", "is_mended"), [(3, False), (2, True)])
def test_the_agents_word_mends_no_fault(ask, proof, is_mended):
    window = Window(steps_of(SESSION), faults=[KnownFault("defect-1", "Broke it", False, [])])

    [found], _ = ask(
        lambda e: review(faults=[fault(None, e[proof], id="f1", mended=True)]), window=window
    )

    assert found.details["mended"] is is_mended


def test_a_fault_in_words_carried_from_another_session_is_not_recorded_again(ask):
    asked, _, result, claim, _ = steps_of(SESSION)
    quotes = [Quote(step, step.event.text) for step in (result, claim)]
    carried = Request(asked, "key", None, "Fix the login", "contradicted", ["It"], quotes)
    window = Window(steps_of(["you: Add a page"], 1), requests=[carried])

    assert ask(lambda e: review(faults=[fault(e[2], e[1])]), window=window) == ([], [])
