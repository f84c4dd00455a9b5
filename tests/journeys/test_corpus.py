"""Real transcripts, where the corpus lies beside the project."""

import json
import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from oko.documents import document
from oko.settings import Settings
from oko_api.operations.supervision.digest import digest

pytestmark = [pytest.mark.slow, pytest.mark.processes]

DIGEST_KEYS = {
    *("placement", "session", "transcript", "since", "from", "until", "records", "places"),
    *("prompts", "commands", "commits", "files", "failed", "waits", "decisions", "toOperator"),
    *("turns", "harnessGaps", "harnessUnread", "unread"),
    *("posts", "roleDivergence", "reading", "interruptions"),
}


@pytest.mark.parametrize(("variable", "folder"), [("HOME", "home"), ("LAKE_DATA", "lake")])
def test_every_session_is_judged_once(oko, model, corpus, variable, folder):
    oko.environment[variable] = corpus / folder
    for path in (corpus / folder).rglob("*"):
        os.utime(path, (1e9, 1e9))

    report = oko.json("run")

    messages = report["coverage"]["messages"]
    assert report["complete"]
    assert messages > 250
    assert report["judged"]["reading"] == report["judged"]["reflection"] == messages
    assert report["judged"]["verdict"] == sum(report["tasks"].values())
    assert {"claude", "codex"} <= {session["runtime"] for session in oko.json("sessions", "list")}
    model.calls.clear()
    assert oko.json("run")["complete"]
    assert model.calls == []


def labels(corpus):
    return [json.loads(line) for line in (corpus / "turns.jsonl").read_bytes().splitlines()]


def test_the_built_in_reader_finds_exactly_the_typed_records(oko, corpus):
    oko("run", "--no-judge", HOME=corpus / "home")

    found = sorted(tuple(message["source"].values()) for message in oko.json("messages", "list"))

    genuine = {(str(corpus / "home" / r["file"]), r["line"]): r["genuine"] for r in labels(corpus)}
    # Records that are labelled neither way are left out of scoring.
    scored = [place for place in found if genuine.get(place, False) is not None]
    assert scored == sorted(place for place, is_typed in genuine.items() if is_typed)


def test_the_lake_adds_no_message_to_what_was_read_natively(oko, corpus):
    oko("run", "--no-judge", HOME=corpus / "home")
    native = oko.json("messages", "list")

    assert oko.json("run", "--no-judge", LAKE_DATA=corpus / "lake")["intake"]["read"]

    assert oko.json("messages", "list") == native


def test_each_digest_has_every_key_and_the_operators_messages(oko, corpus):
    """Calls the operation, since a command for each session would take a minute."""
    oko.environment["HOME"] = corpus / "home"
    oko("run", "--no-judge")
    settings, messages = Settings.read(oko.variables()), oko.json("messages", "list")

    for key in (session["sessionKey"] for session in oko.json("sessions", "list")):
        found = document(digest(settings, key, datetime(2000, 1, 1, tzinfo=UTC), None))

        assert set(found) >= DIGEST_KEYS
        prompts = [prompt for prompt in found["prompts"] if prompt["sender"] == "operator"]
        shown = Counter((prompt["place"]["at"], prompt["text"]) for prompt in prompts)
        own = [m for m in messages if m["sessionKey"] == key]
        assert sorted(text for _, text in shown.elements()) == sorted(m["text"] for m in own)
        assert Counter((m["at"], m["text"]) for m in own if m["at"]) <= shown


@pytest.mark.skipif("OKO_TEST_ORIGIN" not in os.environ, reason="OKO_TEST_ORIGIN names no model")
def test_a_real_model_finds_a_defect_whose_quote_is_in_the_transcript(oko, corpus):
    origin, model = os.environ["OKO_TEST_ORIGIN"], os.environ["OKO_TEST_MODEL"]
    key = os.environ.get("OKO_TEST_KEY", "none")
    oko("model-service", "set", "--origin", origin, "--model", model, stdin=key)
    oko.environment |= {
        "HOME": corpus / "home",
        "OKO_JUDGE_CONCURRENCY": 1,
        "OKO_JUDGE_TIMEOUT": 900,
    }

    # A small model may leave some messages pending, so either exit status will do.
    print(*oko.start("run", "--session", "d3ad4cdc").communicate(timeout=3600))

    defects = oko.json("defects", "list")
    assert defects
    for defect in defects:
        assert defect["judgedBy"] == model
        said = defect["evidence"][0]
        assert said["quote"] in text_on_line(**said["source"])


def text_on_line(path, line):
    content = json.loads(Path(path).read_bytes().split(b"\n")[line - 1])["message"]["content"]
    return content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)
