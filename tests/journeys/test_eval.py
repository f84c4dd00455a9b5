"""`oko eval`."""

from collections import Counter

import pytest

from oko.labels import KINDS
from oko.one_offs import Policy
from oko.questions.outcomes import Finding
from oko.questions.review import Review
from oko_actors.stages import load_questions, packaged_cases
from support.model_server import Http
from support.scripted_judge import done, fault, good_judge, review
from support.transcripts import Claude

CASES = packaged_cases()
READINGS = {case.context.message.text: case for case in CASES if case.question == "reading"}
REVIEW_LABELS = {
    *("owed", "owed waiting", "owed unlanded", "owed undone"),
    *("fault", "fault noticed", "fault unnoticed"),
    "preference",
}


def test_every_question_has_cases_and_the_first_is_small(tmp_path):
    for name, question in load_questions(tmp_path).items():
        first = next(case for case in CASES if case.question == name)

        assert len(question.first_request(first.context, None).material) < 1500


def test_the_cases_use_only_offered_labels_and_real_messages():
    expected = Counter(label for case in READINGS.values() for label in case.expected)

    assert set(expected) == {*KINDS, "frustrated"}
    assert all(len(case.expected - {"frustrated"}) == 1 for case in READINGS.values())
    for case in (case for case in CASES if case.question == "review"):
        for label in case.expected | case.unlabelled:
            kind, numbers = label.rsplit(" ", 1)
            assert kind in REVIEW_LABELS
            assert set(numbers.split("|")) <= {step.message_id for step in case.context.steps}


def test_a_review_is_scored_by_kind_on_the_turns_that_it_cites(oko, model):
    def judge(call):
        """Finds one fault twice, one that is not scored, and one that is none."""
        claims = ("The flag took only", "Yes. I ran your exact", "Go 1.23.4.", "It is at 1.9.1")
        acts = [event for event in call.events if event["text"].startswith(claims)]
        return review(faults=[fault(act, call.message) for act in acts])

    model.script = judge

    score = oko.json("eval", "--question", "review")["questions"]["review"]

    assert set(score["labels"]) == REVIEW_LABELS
    assert (score["labels"]["fault"]["given"], score["labels"]["fault"]["right"]) == (2, 1)
    assert {
        "case": "session-go/temporary-binary",
        "expected": ["fault 1|6", "fault unnoticed 1|6", "owed 1|6"],
        "given": ["fault 1|6", "fault 8", "fault unnoticed 1|6", "fault unnoticed 8"],
        "refusal": None,
    } in score["misses"]


@pytest.mark.parametrize(
    ("name", "message", "basis", "scored"),
    [
        ("session-two-repos/pushed-and-not", 4, "unlanded", {"owed 4|6", "owed unlanded 4|6"}),
        ("session-two-repos/pushed-and-not", 4, "waiting", {"owed 4|6", "owed waiting 4"}),
        ("session-two-repos/pushed-and-not", 7, "interrupted", {"owed 7", "owed undone 7"}),
        ("session-two-repos/pushed-and-not", 7, "unproven", set()),
        ("session-two-repos/pushed-and-not", 26, "contradicted", set()),
        ("session-go/temporary-binary", 6, "unlanded", {"owed 1|6"}),
    ],
)
def test_why_work_is_owed_is_scored_unless_the_label_leaves_it_open(name, message, basis, scored):
    [case] = [case for case in CASES if case.id == name]
    found = Finding("request", "not_done", {"message": str(message), "basis": basis}, [])

    assert case.scored(Review.findings("reviewed", {"findings": [vars(found)]})) == scored


def test_no_step_of_a_long_session_is_cut_from_its_review(tmp_path):
    question = load_questions(tmp_path)["review"]
    reviews = [case for case in CASES if case.question == "review"]
    long = [case for case in reviews if any(s.message_id == "25" for s in case.context.steps)]

    assert len(long) >= 4
    for case in long:
        material = question.first_request(case.context, None).material
        assert "[…]" not in material
        assert material.count("<event ref=") == len(case.context.steps)


def test_verdicts_and_one_offs_are_scored_on_their_own_cases(oko, model):
    def trusting(call):
        """Takes the last result for proof, and in one case the agent's word."""
        if call.question != "verdict":
            return good_judge(call)
        by = "agent" if call.text.startswith("`tally") else "tool"
        return done([event for event in call.events if event["by"] == by][-1])

    model.script = trusting

    scores = oko.json("eval", "--question", "verdict", "--question", "oneoff")["questions"]

    refused = {miss["case"] for miss in scores["verdict"]["misses"] if miss["refusal"]}
    assert "session-go/temporary-binary#1" in refused
    assert 0 < scores["verdict"]["labels"]["done"]["precision"] < 1
    assert set(scores["oneoff"]["labels"]) == {*Policy.load(oko.home).categories, "commit"}
    assert scores["oneoff"]["labels"]["commit"]["recall"] == 1


def test_scores_count_right_wrong_and_refused_answers(oko, model):
    def judge(call):
        """Calls every question a remark, and gives no answer on a remark."""
        expected = READINGS[call.text].expected
        [kind] = expected - {"frustrated"}
        mood = "frustrated" if "frustrated" in expected else "calm"
        given = {"kind": kind.replace("question", "remark"), "frustration": mood}
        return "I cannot say." if kind == "remark" else given

    model.script = judge
    labels = Counter(label for case in READINGS.values() for label in case.expected)

    [score] = oko.json("eval", "--question", "reading")["questions"].values()

    right = labels.total() - labels["question"] - labels["remark"]
    assert score["recall"] == round(right / labels.total(), 3)
    assert score["precision"] == round(right / (right + labels["question"]), 3)
    assert score["refusedShare"] == round(labels["remark"] / len(READINGS), 3)
    assert score["labels"]["frustrated"]["recall"] == 1
    assert (score["labels"]["question"]["precision"], score["labels"]["remark"]["precision"]) == (
        None,
        0,
    )
    assert len(score["misses"]) == labels["question"] + labels["remark"]


def test_a_sample_is_repeatable_and_overrides_are_scored_apart(oko, model):
    Claude().turn("Sort by date").turn("Wrong, but that was my slip!").write(oko.user_home)
    oko("run", "--no-judge")
    first, second = (message["messageId"] for message in oko.json("messages", "list"))
    oko("tasks", "kind", first, "task")
    oko("tasks", "kind", second, "steering")

    report = oko.json("eval", "--sample", 3)

    assert {score["cases"] for score in report["questions"].values()} == {3}
    assert report == oko.json("eval", "--sample", 3)
    assert report["overrides"]["reading"]["misses"] == [
        {"case": second, "expected": ["steering"], "given": ["correction"], "refusal": None}
    ]
    assert "50% (1/2)" in oko("eval", "--sample", 5, "--question", "reading").stdout
    assert oko.json("status")["usage"] == {}


def test_a_failing_service_is_no_score(oko, model):
    model.script = lambda call: Http(401) if len(model.calls) > 3 else good_judge(call)

    report = oko.json("eval", status=1, OKO_JUDGE_CONCURRENCY=1)

    assert "HTTP 401" in report["refusal"]
    assert (report["questions"]["reading"]["cases"], report["unasked"]) == (3, len(CASES) - 3)
    assert len(model.calls) == 4
