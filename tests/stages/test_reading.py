"""`oko tasks read` and `oko tasks kind`."""

import json
from datetime import UTC, datetime

import pytest

from support.model_server import Http
from support.transcripts import Claude


@pytest.fixture
def indexed(oko):
    Claude("new", start=datetime(2025, 7, 1, tzinfo=UTC)).turns(2).write(oko.user_home)
    Claude("old").turns(2).write(oko.user_home)
    oko("run", "--no-judge")


def test_it_reads_the_oldest_messages_first(oko, model, indexed):
    report = oko.json("tasks", "read", "--limit", 3)

    read = [(entry["sessionKey"], entry["ordinal"], entry["kind"]) for entry in report["read"]]
    assert read == [("claude:old", 1, "task"), ("claude:old", 2, "task"), ("claude:new", 1, "task")]
    assert (report["refusal"], report["coverage"]["remaining"]) == (None, 1)


@pytest.mark.parametrize("limit", ["0", "-1", "two", "1.5"])
def test_a_limit_must_be_a_positive_whole_number(oko, limit):
    refusal = oko("tasks", "read", "--limit", limit, status=2).stderr

    assert f"oko tasks read: --limit takes a positive whole number, got {limit}" in refusal


def test_a_recorded_kind_outranks_the_model(oko, model, indexed):
    first, second, *_ = oko.json("messages", "list")
    oko("tasks", "kind", first["messageId"][:8], "remark")

    oko("tasks", "read")
    oko("tasks", "kind", "--session", "old", "--ordinal", 2, "question", "--frustrated")

    assert first["text"] not in model.asked("reading")
    first, second = oko.json("messages", "list", "--session", "old")
    assert (first["kind"], first["readBy"]) == ("remark", "operator")
    assert (second["kind"], second["frustrated"]) == ("question", True)


def test_a_refusal_is_printed_and_kept_as_the_judges_health(oko, model, indexed):
    good, model.script = model.script, lambda call: Http(401, "bad key")
    health_file = oko.home / "judge-health.json"

    result = oko("tasks", "read", "--json", status=1)

    cause = f"{model.origin} refused the reading with HTTP 401: bad key"
    assert json.loads(result.stdout)["refusal"] == cause
    assert f"the model could not read the next message: {cause}" in result.stderr
    for health in (json.loads(health_file.read_text()), oko.json("status")["judge"]):
        assert (health["healthy"], health["refusal"]) == (False, cause)
        assert health["observedBy"] == "oko tasks read"

    model.script = good
    oko("tasks", "read")

    assert json.loads(health_file.read_text())["healthy"]


def test_each_refused_read_replaces_the_judges_health(oko, model):
    Claude("only").turn("Sort by date").write(oko.user_home)
    oko("run", "--no-judge")

    for prose in ("First refusal", "Second refusal"):
        model.script = lambda call, prose=prose: prose
        oko("tasks", "read", "--session", "only", status=1)
        assert prose in oko.json("tasks", "judge")["refusal"]
